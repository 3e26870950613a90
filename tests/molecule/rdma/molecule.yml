---
scenario:
  test_sequence:
    - side_effect
    - check
    - verify ../shared/test_untouched.py
    - converge
    - side_effect
    - idempotence
    - verify ../shared/test_untouched.py ../shared/test_cluster.py
