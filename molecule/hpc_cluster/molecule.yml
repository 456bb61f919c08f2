---
scenario:
  test_sequence: [destroy, create, check, prepare, converge, idempotence, verify, destroy]
