---
argument_specs:
  main:
    short_description: Export the metrics of AMD GPUs to Prometheus
    description:
      - >-
        Installs C(prometheus-amd-rocm-stats) and runs it under systemd. It reads the kernel's
        files, so it needs no ROCm. It takes over from Wikimedia's exporter of the same name.
      - The metrics, alerts and dashboard are described in the collection's C(docs/reference/exporter.md).
    options:
      rocm_exporter_enabled:
        description: >-
          V(false) removes the exporter, its units and its file. This role otherwise deploys it.
          Left unset, C(amd_gpu) applies this role only where C(rocm_version) is set.
        type: raw
      rocm_exporter_mode:
        description: Write a file for node_exporter at intervals, or serve C(/metrics).
          Unset, a host keeps the mode that it has, and a new one gets V(textfile).
        type: str
        choices: [textfile, http]
      rocm_exporter_outfile:
        description: >-
          The C(.prom) file of textfile mode. Unset, it is C(rocm.prom) in the folder that the
          host's node_exporter reads.
        type: str
      rocm_exporter_interval:
        description: >-
          How often textfile mode writes: seconds from 5 to 3600, or a time such as V(30s) or V(5m).
          The file is stale after three intervals.
        type: raw
        default: 60
      rocm_exporter_listen:
        description: >-
          The IP address and port of http mode, such as V(0.0.0.0:9401) or V([::]:9401).
          There is no TLS and no authentication. Unset, a host keeps the address that it has, and a
          new one gets V(127.0.0.1:9401).
        type: str
      gpu_sysroot:
        description: The folder under which the exporter reads C(sys/). Unset, it is C(/).
        type: str
    examples: |
      - name: Serve GPU metrics to a Prometheus on another host
        hosts: gpu_nodes
        become: true
        roles:
          - role: gpufleet.node.rocm_exporter
            rocm_exporter_mode: http
            rocm_exporter_listen: 0.0.0.0:9401
