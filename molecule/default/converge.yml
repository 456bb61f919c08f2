---
- name: Read the stand-in mirror's fingerprint
  hosts: mirrored
  gather_facts: false
  tasks:
    - name: Read the fingerprint
      ansible.builtin.slurp:
        src: /srv/mirror/fingerprint
      register: fingerprint

- name: Run the main job
  ansible.builtin.import_playbook: gpufleet.node.site
