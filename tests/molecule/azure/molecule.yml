---
scenario:
  test_sequence:
    - converge
    - verify verify.yml
