---
# A mount table proves nothing: two hosts can mount different exports at one path.
- name: Leave a probe on the controller in {{ __hpc_cluster_path }}  # noqa: run-once[task]
  ansible.builtin.tempfile:
    path: "{{ __hpc_cluster_path }}"
    prefix: .gpufleet-probe-
  delegate_to: "{{ slurm_controller }}"
  run_once: true
  any_errors_fatal: true
  changed_when: false
  failed_when: false
  timeout: 60  # A dead file server answers nothing.
  register: __hpc_cluster_probe

- name: Look for the probe
  ansible.builtin.stat:
    path: "{{ __hpc_cluster_probe.path }}"
    get_checksum: false
    get_mime: false
    get_attributes: false
  timeout: 60
  register: __hpc_cluster_sighting
  when: __hpc_cluster_probe.path is defined

- name: Remove the probe  # noqa: run-once[task]
  ansible.builtin.file:
    path: "{{ __hpc_cluster_probe.path }}"
    state: absent
  delegate_to: "{{ slurm_controller }}"
  run_once: true
  changed_when: false
  when: __hpc_cluster_probe.path is defined

- name: Check that the controller can write there  # noqa: run-once[task]
  ansible.builtin.assert:
    that: __hpc_cluster_probe.path is defined
    fail_msg: >-
      root on {{ slurm_controller }} cannot write in {{ __hpc_cluster_path }}
      ({{ __hpc_cluster_probe.msg | default('') }}). Mount it there. If the file server squashes
      root, list a folder that root can write in hpc_cluster_shared_paths instead.
    quiet: true
  run_once: true

- name: Check that every host saw the probe  # noqa: run-once[task]
  ansible.builtin.assert:
    that: __hpc_cluster_apart | length == 0
    fail_msg: >-
      {{ __hpc_cluster_path }} on {{ __hpc_cluster_apart | join(', ') }} is not the
      {{ __hpc_cluster_path }} of {{ slurm_controller }}. Mount the shared file system there.
    quiet: true
  vars:
    __hpc_cluster_apart: >-
      {{ ansible_play_batch
         | zip(ansible_play_batch | map('extract', hostvars, ['__hpc_cluster_sighting', 'stat']))
         | rejectattr('1.exists') | map('first') | list }}
  run_once: true
