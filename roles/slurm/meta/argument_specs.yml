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
      - The manual is docs/reference/slurm.md.
    options:
      slurm_controller:
        description: The inventory host that runs slurmctld. It can be a compute node too.
        type: str
        required: true
      slurm_partitions:
        description: The partitions, each with a C(name), with C(nodes) or C(cloud), and optionally C(default)
          and C(settings).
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
          cloud:
            description: Nodes that exist only while jobs need them. See docs/reference/scaling.md.
            type: dict
            options:
              max_nodes:
                description: How many can run at once.
                type: int
                required: true
              cpus:
                description: The processors of each, as its kernel counts them.
                type: int
                required: true
              memory_mib:
                description: The memory of each, at most its C(MemTotal).
                type: int
                required: true
              gpus:
                description: The GPUs of each.
                type: int
              gpu_type:
                description: Their type, as the role writes it in gres.conf.
                type: str
              name_prefix:
                description: What comes before a node's number. Unset, it is the partition's name.
                type: str
              node_settings:
                description: More settings for their node lines.
                type: dict
              environment:
                description: Variables for the programs that start and stop them.
                type: dict
          default:
            description: Whether it takes the jobs that name no partition. If none does, the first does.
            type: bool
          settings:
            description: More settings for its line in slurm.conf, such as C(MaxTime).
            type: dict
      slurm_settings:
        description: Any setting of slurm.conf, over the role's. It can be a list, and null drops it.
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
      slurm_accounting:
        description: Record jobs and their GPUs for C(sacct), with slurmdbd and MariaDB on the controller.
          False undoes that and keeps the data. Unset leaves it as it is.
        type: raw
      slurm_cloud_start_program:
        description: The script that starts a machine for a partition's C(cloud). It lies on the machine that
          runs Ansible, and a relative path begins at the inventory's folder.
        type: str
      slurm_cloud_stop_program:
        description: The script that stops such a machine.
        type: str
      slurm_cloud_packages:
        description: Packages that a new machine installs at boot, besides Slurm.
        type: list
        elements: str
        default: []
      slurm_cloud_setup:
        description: Shell commands that a new machine runs as root before it joins, such as adding users.
        type: str
        default: ""
      slurm_cloud_folder:
        description: A folder of its own on a shared file system, from which new machines take their settings
          and the munge key.
        type: str
        default: /home/.gpufleet-slurm
      shared_storage_shares:
        description: See the role C(shared_storage). New machines mount them at boot.
        type: raw
      shared_storage_networks:
        description: See the role C(shared_storage). New machines mount them at boot.
        type: raw
      slurm_gres_file: &gres_file
        description: Only with C(tasks_from=gres). Where the node's slurmd reads gres.conf, which nodes must not share.
        type: path
        default: /etc/slurm/gres.conf
      gpu_sysroot: &sysroot
        description: The folder under which detection reads C(sys/) and C(proc/). Unset, it is C(/).
        type: str
      gpu_vendor: &vendor
        description: Treat the node as V(amd), V(nvidia), V(unknown) or V(cpu), whatever is detected.
        type: str
      amd_gpu_models: &models
        description: Rows that go before the table of GPU names, as C(models) of M(gpufleet.node.gpu_facts).
        type: list
        elements: dict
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
      gpu_sysroot: *sysroot
      gpu_vendor: *vendor
      amd_gpu_models: *models
