---
- name: Run the collection's site playbook from this clone
  ansible.builtin.import_playbook: playbooks/site.yml
