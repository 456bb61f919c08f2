---
- name: Detect GPUs
  ansible.builtin.import_role:
    name: gpufleet.node.common
    tasks_from: detect

- name: Plan gres.conf
  gpufleet.node._slurm_gres:
    gpu: "{{ ansible_facts['gpu'] }}"
    path: "{{ slurm_gres_file }}"
  register: __slurm_gres

- name: Write gres.conf
  ansible.builtin.copy:
    content: "{{ __slurm_gres.plan.steps.gres_conf }}"
    dest: "{{ slurm_gres_file }}"
    owner: root
    group: root
    mode: "0644"

- name: Say what slurm.conf needs
  ansible.builtin.debug:
    msg: >-
      {{ 'Set GresTypes=gpu in slurm.conf, and Gres=' ~ __slurm_gres.plan.state.gres ~ ' for this node.'
         if __slurm_gres.plan.state.gres else 'This node has no GPU, so give it no Gres= in slurm.conf.' }}
      Then restart slurmctld and slurmd.
  when: __slurm_gres.plan.changes | length > 0
