---
argument_specs:
  main:
    short_description: Prove that ROCm works on every AMD GPU
    description:
      - As an ordinary user, checks that C(rocminfo) lists each GPU, and that a small HIP kernel gives
        the right answer on each GPU and partition. A host fails unless all of that was seen.
      - With O(gpu_acceptance_burn_in), it also keeps every GPU under load, measures it and fails one
        that is slower than its like.
      - It installs nothing, and passes over hosts without AMD GPUs.
    examples: |
      - name: Prove that ROCm works for a real account
        hosts: gpu_nodes
        become: true
        roles:
          - role: gpufleet.node.gpu_acceptance
            gpu_acceptance_user: alice
    options:
      gpu_acceptance_user:
        type: str
        description: An existing account other than root, which runs the test with its own groups.
          Unset means C(nobody), with the groups that own the GPUs' device nodes.
      gpu_acceptance_timeout:
        type: raw
        default: 120
        description: How long C(rocminfo) may take, and the kernel on each GPU or partition. Seconds,
          or a time such as V(5m), up to V(1h).
      gpu_acceptance_burn_in:
        type: raw
        description: How long to keep every GPU under load. Seconds, or a time such as V(10m), up to
          V(7d). A node that has work is refused. A roll and a repair run the burn-in too.
      gpu_acceptance_dir:
        type: str
        default: gpu-burn-in
        description: The folder on the controller for each host's latest burn-in, as JSON and as a
          page. A relative path starts at the current folder.
      gpu_expected_gpus: &gpu_health {type: raw, description: See the role C(gpu_health).}
      gpu_sysroot: &amd_gpu {type: raw, description: See the role C(amd_gpu).}
      gpu_vendor: *amd_gpu
      amd_gpu_models: *amd_gpu
