---
- name: Take the sick and the held nodes through a roll
  ansible.builtin.import_playbook: site.yml
  vars:
    __gpu_job: repair
