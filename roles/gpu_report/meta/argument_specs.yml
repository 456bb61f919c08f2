---
argument_specs:
  main:
    short_description: Report what each host has and what is wrong with it
    description:
      - Changes nothing on the hosts. It compares them with the inventory's variables for the role
        C(amd_gpu), and prints one table for the play. The playbook C(gpufleet.node.report) runs it.
      - The collection's C(docs/report.md) describes the findings and the JSON.
    examples: |
      - name: Report on the fleet
        hosts: all
        gather_facts: false
        roles:
          - role: gpufleet.node.gpu_report
            gpu_report_json: "{{ playbook_dir }}/fleet.json"
    options:
      gpu_report_expected_gpus:
        type: int
        default: 0
        description: How many GPUs the host should hold. Fewer is a finding.
      gpu_report_json:
        type: str
        description: A file on the controller to write the report to.
      gpu_report_strict:
        type: raw
        default: false
        description: Whether the run fails when any host has drifted or is unreachable.
