---
- name: Take each node through a roll, for your tasks, patches and a reboot
  ansible.builtin.import_playbook: site.yml
  vars:
    __gpu_job: maintain
