---
- name: Download while jobs still run
  gpufleet.node._apply:
    step: rocm
    given: {download_only: true}
  when: __gpu_host['downloads'] and 'maintain' not in __gpu_host['pending']

- name: Download the patches while jobs still run
  gpufleet.node._fleet:
    step: download_patches
  when: __gpu_host['downloads'] and 'maintain' in __gpu_host['pending']

# Apart from the wait, so that a batch larger than Ansible's forks starts draining at once.
- name: Let no more work start
  gpufleet.node._roll:
    step: drain
  register: __gpu_roll

- name: Empty the node, and stop the daemons that hold the GPUs
  gpufleet.node._roll:
    step: empty
  register: __gpu_roll
