---
scenario:
  test_sequence: [check, converge, idempotence, verify]
