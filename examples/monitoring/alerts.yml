---
# Prometheus alert rules for prometheus-amd-rocm-stats. List this file under rule_files.
groups:
  - name: amd-gpu
    rules:
      # These two carry their own last value forward, so a loss is remembered for as long as the
      # host is scraped, whatever the retention.
      - record: instance:amd_rocm_gpus:max
        expr: >-
          max_over_time(instance:amd_rocm_gpus:max[1d]) > max_over_time(amd_rocm_gpus[1d])
          or max_over_time(amd_rocm_gpus[1d])

      - record: link:amd_rocm_gpu_xgmi_link_up:max
        expr: >-
          max_over_time(link:amd_rocm_gpu_xgmi_link_up:max[1d])
            > max_over_time(amd_rocm_gpu_xgmi_link_up[1d])
          or max_over_time(amd_rocm_gpu_xgmi_link_up[1d])

      - alert: AmdGpuLost
        expr: amd_rocm_gpus < instance:amd_rocm_gpus:max
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: A GPU has left the PCI bus of {{ $labels.instance }}. Drain it and read dmesg.

      - alert: AmdGpuUnusable
        expr: >-
          max without (state) (
            amd_rocm_gpu_state{state=~"no_driver|resetting|unresponsive|failed|no_compute"}
          ) == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.card }} of {{ $labels.instance }} cannot compute. See its state and dmesg."

      # These six need the role gpu_health, and follow what it is told to expect and to ignore.
      - alert: AmdGpuUnhealthy
        expr: max without (verdict) (amd_rocm_health{verdict="unhealthy"}) == 1
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} has a sick GPU. Run gpu-health there to see what to do."

      - alert: AmdGpuKernelLogFault
        expr: amd_rocm_health_finding{kind="kernel_log"} == 1
        for: 3m
        labels:
          severity: warning
        annotations:
          summary: >-
            The kernel of {{ $labels.instance }} has logged a fault of {{ or $labels.address "some device" }}.
            Run gpu-health there.

      - alert: AmdGpuXgmiFault
        expr: amd_rocm_health_finding{kind="xgmi"} == 1
        for: 3m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.instance }} has an XGMI fault at {{ or $labels.address "some device" }}.
            Run gpu-health there.

      - alert: AmdGpuRdmaPortFault
        expr: amd_rocm_health_finding{kind="rdma"} == 1
        for: 3m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.instance }} has a bad RDMA port at {{ or $labels.address "some device" }}.
            If many hosts have, check their switch.

      - alert: AmdGpuHealthWarning
        expr: amd_rocm_health_warning == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has a warning of kind {{ $labels.kind }}. Run gpu-health there."

      - alert: AmdGpuHealthUnknown
        expr: max without (verdict) (amd_rocm_health{verdict="unknown"}) == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The health of {{ $labels.instance }} is not known. See gpu-health's timer and journal.

      # The driver keeps the count, so this fires until the driver is loaded again.
      - alert: AmdGpuUncorrectableErrors
        expr: sum without (severity) (amd_rocm_gpu_ecc_errors_total{severity="uncorrectable"}) > 0
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.card }} of {{ $labels.instance }} lost data in {{ $labels.block }}."

      # A page that was retired long ago does no harm.
      - alert: AmdGpuBadPages
        expr: >-
          sum without (status) (
            amd_rocm_gpu_bad_pages{status=~"pending|failed"} > 0
            or amd_rocm_gpu_bad_pages{status="reserved"}
              > min_over_time(amd_rocm_gpu_bad_pages{status="reserved"}[1d])
          )
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.card }} of {{ $labels.instance }} has new or unretired bad memory pages."

      # Not for power: a GPU under full load is meant to run at its cap.
      - alert: AmdGpuThrottled
        expr: >-
          max without (reason) (
            avg_over_time(amd_rocm_gpu_throttled{reason="thermal"}[10m])
            or rate(amd_rocm_gpu_throttled_ticks_total{reason=~"prochot|.*_thermal"}[10m])
              / ignoring (reason) group_left rate(amd_rocm_gpu_ticks_total[10m])
          ) > 0.25
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.card }} of {{ $labels.instance }} is slowed by heat. Check the cooling."

      # A GPU throttles to stay just under its limit.
      - alert: AmdGpuOverTemperature
        expr: >-
          amd_rocm_gpu_temperature_celsius
          >= ignoring (limit) (amd_rocm_gpu_temperature_limit_celsius{limit="critical"} - 3)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.card }} of {{ $labels.instance }} is at {{ $value }} C. Check the cooling."

      # Only under load, as an idle link slows down to save power. Speed is compared with the
      # link's own best, as many slots are a generation behind their GPU.
      - alert: AmdGpuPcieLinkDegraded
        expr: >-
          (
            amd_rocm_gpu_pcie_lanes < amd_rocm_gpu_pcie_max_lanes
            or amd_rocm_gpu_pcie_transfers_per_second
              < max_over_time(amd_rocm_gpu_pcie_transfers_per_second[1d])
          )
          and amd_rocm_gpu_usage_percent > 50
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.card }} of {{ $labels.instance }} has a narrow or slow PCIe link."

      # A link that was never up is not wired.
      - alert: AmdGpuXgmiLinkDown
        expr: amd_rocm_gpu_xgmi_link_up < link:amd_rocm_gpu_xgmi_link_up:max
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.card }} of {{ $labels.instance }} lost XGMI link {{ $labels.link }}."

      # node_exporter serves an old file for ever, and a stopped server gives no sample at all.
      - alert: AmdGpuMetricsStale
        expr: >-
          time() - max_over_time(amd_rocm_exporter_timestamp_seconds[1d]) > 300
          unless time() - max_over_time(amd_rocm_exporter_timestamp_seconds[1d])
            <= 5 * last_over_time(amd_rocm_exporter_interval_seconds[1d])
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} gives no fresh GPU metrics. Check the exporter's unit."

      - alert: AmdGpuReadErrors
        expr: amd_rocm_exporter_errors > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: GPU sensors of {{ $labels.instance }} cannot be read. The journal names them.

      - alert: AmdRocmVersionsMixed
        expr: count by (job) (count by (job, version) (amd_rocm_version_info)) > 1
        for: 2h
        labels:
          severity: warning
        annotations:
          summary: The hosts of job {{ $labels.job }} run {{ $value }} ROCm versions.
