---
argument_specs:
  main:
    short_description: Fetch an archive about a host's GPUs, for a vendor's ticket
    description:
      - >-
        Writes one archive for the host on the controller, and changes nothing on the host. The
        playbooks C(gpufleet.node.evidence) and C(gpufleet.node.repair) use it. The manual is
        docs/reference/repair.md.
    options:
      gpu_evidence_dir:
        description: The folder on the controller. A relative path starts where you run Ansible.
        type: str
        default: gpu-evidence
      gpu_sysroot: {type: raw, description: See the role C(amd_gpu).}
      gpu_expected_gpus: {type: raw, description: See the role C(gpu_health).}
      gpu_health_ignore: {type: raw, description: See the role C(gpu_health).}
    examples: |
      - name: Keep the evidence with the ticket
        hosts: gpu7
        roles:
          - role: gpufleet.node.gpu_evidence
            gpu_evidence_dir: ~/tickets/OPS-1234
