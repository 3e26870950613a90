---
# Each step needs another inventory or --limit, so the test runs the playbooks itself.
scenario:
  test_sequence:
    - verify verify.yml
