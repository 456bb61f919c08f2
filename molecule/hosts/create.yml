---
- name: Start the scenario's hosts
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Start the containers
      ansible.builtin.command:
        argv:
          - "{{ ansible_playbook_python }}"
          - -m
          - rig.fleet
          - up
          - "{{ lookup('ansible.builtin.env', 'MOLECULE_SCENARIO_DIRECTORY') }}/inventory.yml"
        chdir: "{{ playbook_dir }}/../../tests"
      changed_when: true
