---
# promtool test rules alerts_test.yml
# In each case host `bad` must fire, and the hosts that only look like it must not.
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: A GPU leaves the bus
    interval: 1m
    input_series:
      - {series: 'amd_rocm_gpus{instance="bad"}', values: 8x4 7x9}
      - {series: 'amd_rocm_gpus{instance="grown"}', values: 4x4 8x9}
    alert_rule_test:
      - {alertname: AmdGpuLost, eval_time: 6m, exp_alerts: []}
      - alertname: AmdGpuLost
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: bad, severity: critical}
            exp_annotations:
              summary: A GPU has left the PCI bus of bad. Drain it and read dmesg.

  - name: A loss outlasts the day, and a repair ends it
    interval: 5m
    input_series:
      - {series: 'amd_rocm_gpus{instance="bad"}', values: 8 7x300}
      - {series: 'amd_rocm_gpus{instance="repaired"}', values: 8 7x294 8x5}
      - {series: 'amd_rocm_gpu_xgmi_link_up{instance="bad",card="card0",link="3"}', values: 1 0x300}
      - {series: 'amd_rocm_gpu_xgmi_link_up{instance="repaired",card="card0",link="3"}', values: 1 0x294 1x5}
    alert_rule_test:
      - alertname: AmdGpuLost
        eval_time: 25h
        exp_alerts:
          - exp_labels: {instance: bad, severity: critical}
            exp_annotations:
              summary: A GPU has left the PCI bus of bad. Drain it and read dmesg.
      - alertname: AmdGpuXgmiLinkDown
        eval_time: 25h
        exp_alerts:
          - exp_labels: {instance: bad, card: card0, link: "3", severity: warning}
            exp_annotations:
              summary: card0 of bad lost XGMI link 3.

  - name: A reset ends in a hang
    interval: 1m
    input_series:
      - {series: 'amd_rocm_gpu_state{instance="bad",card="card0",state="resetting"}', values: 1x3 0x9}
      - {series: 'amd_rocm_gpu_state{instance="bad",card="card0",state="unresponsive"}', values: 0x3 1x9}
      - {series: 'amd_rocm_gpu_state{instance="bad",card="card1",state="failed"}', values: 1x12}
      - {series: 'amd_rocm_gpu_state{instance="bad",card="card2",state="no_compute"}', values: 1x12}
      - {series: 'amd_rocm_gpu_state{instance="recovered",card="card0",state="resetting"}', values: 1x3 0x9}
      - {series: 'amd_rocm_gpu_state{instance="asleep",card="card0",state="suspended"}', values: 1x12}
      - {series: 'amd_rocm_gpu_state{instance="vfio",card="card0",state="other_driver"}', values: 1x12}
    alert_rule_test:
      - alertname: AmdGpuUnusable
        eval_time: 6m
        exp_alerts:
          - exp_labels: {instance: bad, card: card0, severity: critical}
            exp_annotations:
              summary: card0 of bad cannot compute. See its state and dmesg.
          - exp_labels: {instance: bad, card: card1, severity: critical}
            exp_annotations:
              summary: card1 of bad cannot compute. See its state and dmesg.
          - exp_labels: {instance: bad, card: card2, severity: critical}
            exp_annotations:
              summary: card2 of bad cannot compute. See its state and dmesg.

  - name: An uncorrectable error is there from the first sample
    interval: 1m
    input_series:
      - series: amd_rocm_gpu_ecc_errors_total{instance="bad",card="card0",block="umc",severity="uncorrectable"}
        values: 1x5
      - series: amd_rocm_gpu_ecc_errors_total{instance="fine",card="card0",block="umc",severity="uncorrectable"}
        values: 0x5
      - series: amd_rocm_gpu_ecc_errors_total{instance="fine",card="card0",block="umc",severity="correctable"}
        values: 0+9x5
    alert_rule_test:
      - alertname: AmdGpuUncorrectableErrors
        eval_time: 3m
        exp_alerts:
          - exp_labels: {instance: bad, card: card0, block: umc, severity: critical}
            exp_annotations:
              summary: card0 of bad lost data in umc.

  - name: A page cannot be retired, or has just been
    interval: 1m
    input_series:
      - {series: 'amd_rocm_gpu_bad_pages{instance="bad",card="card0",status="pending"}', values: 1x20}
      - {series: 'amd_rocm_gpu_bad_pages{instance="bad",card="card1",status="reserved"}', values: 2 3x19}
      - {series: 'amd_rocm_gpu_bad_pages{instance="old",card="card0",status="reserved"}', values: 2x20}
      - {series: 'amd_rocm_gpu_bad_pages{instance="old",card="card0",status="pending"}', values: 0x20}
    alert_rule_test:
      - alertname: AmdGpuBadPages
        eval_time: 18m
        exp_alerts:
          - exp_labels: {instance: bad, card: card0, severity: warning}
            exp_annotations:
              summary: card0 of bad has new or unretired bad memory pages.
          - exp_labels: {instance: bad, card: card1, severity: warning}
            exp_annotations:
              summary: card1 of bad has new or unretired bad memory pages.

  - name: Heat keeps slowing a GPU
    interval: 1m
    input_series:
      - {series: 'amd_rocm_gpu_throttled{instance="bad",card="card0",reason="thermal"}', values: 1x45}
      - {series: 'amd_rocm_gpu_ticks_total{instance="bad",card="card1"}', values: 0+100x45}
      - series: amd_rocm_gpu_throttled_ticks_total{instance="bad",card="card1",reason="hbm_thermal"}
        values: 0+50x45
      - {series: 'amd_rocm_gpu_throttled{instance="burst",card="card0",reason="thermal"}', values: 0x25 1x19}
      - {series: 'amd_rocm_gpu_throttled{instance="capped",card="card0",reason="power"}', values: 1x45}
      - {series: 'amd_rocm_gpu_ticks_total{instance="capped",card="card1"}', values: 0+100x45}
      - series: amd_rocm_gpu_throttled_ticks_total{instance="capped",card="card1",reason="power"}
        values: 0+100x45
      - series: amd_rocm_gpu_throttled_ticks_total{instance="capped",card="card1",reason="hbm_thermal"}
        values: 0+5x45
    alert_rule_test:
      - alertname: AmdGpuThrottled
        eval_time: 40m
        exp_alerts:
          - exp_labels: {instance: bad, card: card0, severity: warning}
            exp_annotations:
              summary: card0 of bad is slowed by heat. Check the cooling.
          - exp_labels: {instance: bad, card: card1, severity: warning}
            exp_annotations:
              summary: card1 of bad is slowed by heat. Check the cooling.

  - name: Each sensor is held to its own limit
    interval: 1m
    input_series:
      - {series: 'amd_rocm_gpu_temperature_celsius{instance="bad",card="card0",location="mem"}', values: 93x9}
      - {series: 'amd_rocm_gpu_temperature_celsius{instance="bad",card="card0",location="junction"}', values: 96x9}
      - series: amd_rocm_gpu_temperature_limit_celsius{instance="bad",card="card0",location="mem",limit="critical"}
        values: 95x9
      - series: amd_rocm_gpu_temperature_limit_celsius{instance="bad",card="card0",location="mem",limit="emergency"}
        values: 105x9
      - series: amd_rocm_gpu_temperature_limit_celsius{instance="bad",card="card0",location="junction",limit="critical"}
        values: 100x9
    alert_rule_test:
      - alertname: AmdGpuOverTemperature
        eval_time: 6m
        exp_alerts:
          - exp_labels: {instance: bad, card: card0, location: mem, severity: warning}
            exp_annotations:
              summary: card0 of bad is at 93 C. Check the cooling.

  - name: A busy link is narrow or has slowed
    interval: 1m
    input_series:
      - {series: 'amd_rocm_gpu_usage_percent{instance="bad",card="card0"}', values: 99x20}
      - {series: 'amd_rocm_gpu_pcie_lanes{instance="bad",card="card0"}', values: 8x20}
      - {series: 'amd_rocm_gpu_pcie_max_lanes{instance="bad",card="card0"}', values: 16x20}
      - {series: 'amd_rocm_gpu_usage_percent{instance="bad",card="card1"}', values: 99x20}
      - {series: 'amd_rocm_gpu_pcie_transfers_per_second{instance="bad",card="card1"}', values: 32e9 8e9x19}
      - {series: 'amd_rocm_gpu_usage_percent{instance="idle",card="card0"}', values: 0x20}
      - {series: 'amd_rocm_gpu_pcie_transfers_per_second{instance="idle",card="card0"}', values: 32e9 8e9x19}
      - {series: 'amd_rocm_gpu_usage_percent{instance="old_slot",card="card0"}', values: 99x20}
      - {series: 'amd_rocm_gpu_pcie_transfers_per_second{instance="old_slot",card="card0"}', values: 8e9x20}
    alert_rule_test:
      - alertname: AmdGpuPcieLinkDegraded
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: bad, card: card0, severity: warning}
            exp_annotations:
              summary: card0 of bad has a narrow or slow PCIe link.
          - exp_labels: {instance: bad, card: card1, severity: warning}
            exp_annotations:
              summary: card1 of bad has a narrow or slow PCIe link.

  - name: An XGMI link goes down
    interval: 1m
    input_series:
      - {series: 'amd_rocm_gpu_xgmi_link_up{instance="bad",card="card0",link="3"}', values: 1 0x9}
      - {series: 'amd_rocm_gpu_xgmi_link_up{instance="unwired",card="card0",link="0"}', values: 0x10}
    alert_rule_test:
      - alertname: AmdGpuXgmiLinkDown
        eval_time: 8m
        exp_alerts:
          - exp_labels: {instance: bad, card: card0, link: "3", severity: warning}
            exp_annotations:
              summary: card0 of bad lost XGMI link 3.

  - name: The file stops changing, or the server stops
    interval: 1m
    input_series:
      - {series: 'amd_rocm_exporter_timestamp_seconds{instance="bad"}', values: 0x15}
      - {series: 'amd_rocm_exporter_timestamp_seconds{instance="gone"}', values: 0 60 stale}
      - {series: 'amd_rocm_exporter_timestamp_seconds{instance="fine"}', values: 0+60x15}
    alert_rule_test:
      - alertname: AmdGpuMetricsStale
        eval_time: 12m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: bad gives no fresh GPU metrics. Check the exporter's unit.
          - exp_labels: {instance: gone, severity: warning}
            exp_annotations:
              summary: gone gives no fresh GPU metrics. Check the exporter's unit.

  - name: Reads keep failing
    interval: 1m
    input_series:
      - {series: 'amd_rocm_exporter_errors{instance="bad"}', values: 2x20}
      - {series: 'amd_rocm_exporter_errors{instance="hiccup"}', values: 0x14 1x5}
    alert_rule_test:
      - alertname: AmdGpuReadErrors
        eval_time: 18m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: GPU sensors of bad cannot be read. The journal names them.

  - name: A rollout is left unfinished
    interval: 1m
    input_series:
      - {series: 'amd_rocm_version_info{job="bad",instance="a",version="6.4.1"}', values: 1x130}
      - {series: 'amd_rocm_version_info{job="bad",instance="b",version="7.0.2"}', values: 1x130}
      - {series: 'amd_rocm_version_info{job="fine",instance="c",version="6.4.1"}', values: 1x130}
      - {series: 'amd_rocm_version_info{job="fine",instance="d",version="6.4.1"}', values: 1x130}
    alert_rule_test:
      - {alertname: AmdRocmVersionsMixed, eval_time: 1h, exp_alerts: []}
      - alertname: AmdRocmVersionsMixed
        eval_time: 125m
        exp_alerts:
          - exp_labels: {job: bad, severity: warning}
            exp_annotations:
              summary: The hosts of job bad run 2 ROCm versions.

  - name: A file that is written rarely goes stale later
    interval: 1m
    input_series:
      - {series: 'amd_rocm_exporter_timestamp_seconds{instance="bad"}', values: 0x60}
      - {series: 'amd_rocm_exporter_interval_seconds{instance="bad"}', values: 600x60}
    alert_rule_test:
      - {alertname: AmdGpuMetricsStale, eval_time: 20m, exp_alerts: []}
      - alertname: AmdGpuMetricsStale
        eval_time: 55m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: bad gives no fresh GPU metrics. Check the exporter's unit.

  - name: The health check finds a fault, or stops giving verdicts
    interval: 1m
    input_series:
      - {series: 'amd_rocm_health{instance="bad",verdict="unhealthy"}', values: 1x5 0x20}
      - {series: 'amd_rocm_health{instance="bad",verdict="unknown"}', values: 0x5 1x20}
      - {series: 'amd_rocm_health{instance="well",verdict="healthy"}', values: 1x25}
      - {series: 'amd_rocm_health{instance="booted",verdict="unhealthy"}', values: 0x3 1x1 0x20}
      - {series: 'amd_rocm_health{instance="reset",verdict="unknown"}', values: 0x22 1x2}
    alert_rule_test:
      - alertname: AmdGpuUnhealthy
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: bad, severity: critical}
            exp_annotations:
              summary: bad has a sick GPU. Run gpu-health there to see what to do.
      - {alertname: AmdGpuUnhealthy, eval_time: 7m, exp_alerts: []}
      - alertname: AmdGpuHealthUnknown
        eval_time: 25m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: The health of bad is not known. See gpu-health's timer and journal.

  - name: Each kind of finding names its device, and a passing one is let go
    interval: 1m
    input_series:
      - {series: 'amd_rocm_health_finding{instance="bad",kind="kernel_log",address="A"}', values: 1x20}
      - {series: 'amd_rocm_health_finding{instance="bad",kind="xgmi"}', values: 1x20}
      - {series: 'amd_rocm_health_finding{instance="bad",kind="rdma",address="B"}', values: 1x20}
      - {series: 'amd_rocm_health_finding{instance="booted",kind="rdma",address="B"}', values: _x19 1x1}
      - {series: 'amd_rocm_health_warning{instance="bad",kind="clock",address="A"}', values: 1x20}
      - {series: 'amd_rocm_health_warning{instance="idle",kind="clock",address="A"}', values: _x15 1x5}
    alert_rule_test:
      - alertname: AmdGpuKernelLogFault
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: bad, kind: kernel_log, address: A, severity: warning}
            exp_annotations:
              summary: The kernel of bad has logged a fault of A. Run gpu-health there.
      - alertname: AmdGpuXgmiFault
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: bad, kind: xgmi, severity: warning}
            exp_annotations:
              summary: bad has an XGMI fault at some device. Run gpu-health there.
      - alertname: AmdGpuRdmaPortFault
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: bad, kind: rdma, address: B, severity: warning}
            exp_annotations:
              summary: bad has a bad RDMA port at B. If many hosts have, check their switch.
      - alertname: AmdGpuHealthWarning
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: bad, kind: clock, address: A, severity: warning}
            exp_annotations:
              summary: bad has a warning of kind clock. Run gpu-health there.
