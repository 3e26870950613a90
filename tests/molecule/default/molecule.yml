---
scenario:
  test_sequence:
    - side_effect
    - check
    - verify ../shared/untouched.yml
    - converge
    - side_effect
    - idempotence
    - verify ../shared/untouched.yml
    - verify
