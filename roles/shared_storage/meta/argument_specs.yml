---
argument_specs:
  main:
    short_description: Share folders across a cluster over NFS
    description:
      - Exports folders from a host of the cluster, or takes them from an existing NFS server, and
        mounts them on the other hosts with systemd mount units.
      - Run it on the whole cluster in one play, without C(serial).
      - The manual is docs/reference/storage.md.
    options:
      shared_storage_shares:
        description: The folders, each with a C(path), and with C(exported_by) or C(server). Optionally
          C(export), C(options), C(hide_files) and C(state).
        type: list
        elements: dict
        required: true
        options:
          path:
            description: Where every host has the folder.
            type: str
            required: true
          exported_by:
            description: The inventory host that keeps the folder on its own disk, and exports it.
            type: str
          server:
            description: The name or address at which hosts reach the server. Unset, it is C(exported_by).
            type: str
          export:
            description: The folder on an existing server. Unset, it is C(path).
            type: str
          options:
            description: Mount options, after C(hard), C(nosuid) and C(nodev).
            type: list
            elements: str
          hide_files:
            description: Mount it even where the folder holds files. They stay on the disk, beneath it.
            type: bool
          state:
            description: V(absent) unmounts it and ends its export, and deletes no file. Unset, it is V(present).
            type: str
      shared_storage_networks:
        description: Networks that may also mount what the role exports, such as that of nodes that start for a job.
          Unset, those that have access keep it. V([]) takes it from them.
        type: list
        elements: str
    examples: |
      - name: Share /home and /sw
        hosts: hpc_cluster
        become: true
        roles:
          - role: gpufleet.node.shared_storage
            shared_storage_shares:
              - {path: /home, exported_by: controller}
              - {path: /sw, server: 10.0.0.2, export: /software}
