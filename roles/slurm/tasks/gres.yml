---
- name: Detect GPUs
  ansible.builtin.import_role:
    name: gpufleet.node.common
    tasks_from: detect

- name: Write gres.conf
  gpufleet.node._step:
    step: slurm_gres
    given:
      gpu: "{{ ansible_facts['gpu'] }}"
      path: "{{ slurm_gres_file }}"
  register: __slurm_gres

- name: Say what slurm.conf needs  # noqa: no-handler
  ansible.builtin.debug:
    msg: >-
      {{ 'Set GresTypes=gpu in slurm.conf, and Gres=' ~ __slurm_gres.plan.state.gres ~ ' for this node.'
         if __slurm_gres.plan.state.gres else 'This node has no GPU, so give it no Gres= in slurm.conf.' }}
      Then restart slurmctld and slurmd.
  when: __slurm_gres is changed
