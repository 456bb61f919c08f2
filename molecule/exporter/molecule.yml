---
# A real Prometheus on each host scrapes the exporter: through node_exporter, and directly.
scenario:
  test_sequence: [destroy, create, prepare, converge, idempotence, verify, destroy]
