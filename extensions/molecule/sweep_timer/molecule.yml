---
scenario:
  test_sequence: [prepare, check, converge, idempotence, verify]
