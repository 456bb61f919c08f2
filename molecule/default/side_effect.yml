---
- name: Prove that check mode changed nothing
  hosts: all
  gather_facts: false
  tasks:
    - name: Look for changed files
      ansible.builtin.command: find /etc /opt /usr /var/lib/dpkg /var/lib/apt -cnewer /run/prepared
      register: newer
      changed_when: false
      failed_when: newer.rc != 0 or newer.stdout_lines | length > 0
