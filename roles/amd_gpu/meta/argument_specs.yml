---
argument_specs:
  main:
    short_description: Wikimedia's Puppet profile for AMD GPU hosts
    description:
      - Detects the GPUs, then applies the roles C(rocm), C(gpu_access) and C(rocm_exporter) as
        the variables ask. Their own variables apply too, and their names are tags.
      - A host whose vendor is not V(amd) is left untouched, so one inventory can hold a mixed fleet.
    examples: |
      - name: Apply the profile
        hosts: all
        become: true
        roles:
          - role: gpufleet.node.amd_gpu
            is_kubernetes_node: true
            rocm_version: "7.2.4"
    options:
      is_kubernetes_node:
        type: raw
        description: V(true) brings the udev rules and the device plugin. V(false) removes the rules.
      rocm_version:
        type: raw
        description: The ROCm release to install, which also brings the exporter.
      rocm_exporter_enabled:
        type: raw
        description: V(true) deploys the exporter without ROCm, and V(false) removes it.
      gpu_sysroot:
        type: str
        description: The folder in which C(sys/) and C(proc/) are read. Unset means C(/).
      gpu_vendor:
        type: str
        description: V(amd), V(nvidia), V(unknown) or V(cpu), in place of the detected vendor.
          For image builds, WSL and hosts with GPUs of two vendors.
      amd_gpu_models:
        type: list
        elements: dict
        description: Rows that go before the table of GPU models, in the form of the option
          C(models) of C(gpufleet.node.gpu_facts).
