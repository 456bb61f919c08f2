---
scenario:
  test_sequence: [destroy, create, prepare, check, side_effect, converge, idempotence, verify, destroy]
