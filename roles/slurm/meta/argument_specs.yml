---
argument_specs:
  main:
    short_description: Build a Slurm cluster with GPUs as generic resources
    description:
      - Installs munge and Slurm from the distribution's packages, and writes each node's line and
        gres.conf from its detected processors, memory and GPUs. A host that is neither the
        controller nor in a partition becomes a login host.
      - Run it on the whole cluster in one play, without C(serial). With C(tasks_from=gres) it
        writes only gres.conf, at C(slurm_gres_file), for a Slurm of your own.
      - The manual is docs/slurm.md.
    options:
      slurm_controller:
        description: The inventory host that runs slurmctld. It can be a compute node too.
        type: str
        required: true
      slurm_partitions:
        description: The partitions, each with a C(name) and C(nodes), and optionally C(default) and C(settings).
        type: list
        elements: dict
        required: true
        options:
          name:
            description: The partition's name.
            type: str
            required: true
          nodes:
            description: The inventory hosts in it. A host can be in several partitions.
            type: list
            elements: str
            required: true
          default:
            description: Whether it takes the jobs that name no partition. If none does, the first does.
            type: bool
          settings:
            description: More settings for its line in slurm.conf, such as C(MaxTime).
            type: dict
      slurm_settings:
        description: Any setting of slurm.conf, over the role's. A list repeats its key, and null drops it.
        type: dict
        default: {}
      slurm_node_settings:
        description: Settings for this host's node line, over the detected ones, such as C(NodeAddr) or C(Features).
        type: dict
        default: {}
      slurm_cgroups:
        description: Confine each job to its own GPUs and cores. Set it to false where the nodes are containers.
        type: bool
        default: true
      slurm_cgroup_settings:
        description: Any setting of cgroup.conf, over the role's.
        type: dict
        default: {}
      slurm_gres_file: &gres_file
        description: Only with C(tasks_from=gres). Where the node's slurmd reads gres.conf, which nodes must not share.
        type: path
        default: /etc/slurm/gres.conf
    examples: |
      - name: Build the cluster
        hosts: hpc_cluster
        become: true
        roles:
          - role: gpufleet.node.slurm
            slurm_controller: head
            slurm_partitions:
              - name: compute
                nodes: "{{ groups['compute'] }}"
                settings: {MaxTime: "24:00:00"}
  gres:
    short_description: Write gres.conf for a Slurm of your own
    description: Writes gres.conf from the detected GPUs. It installs and restarts nothing.
    options:
      slurm_gres_file: *gres_file
