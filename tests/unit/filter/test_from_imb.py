import pytest
from ansible.errors import AnsibleFilterError

from plugins.filter.from_imb import from_imb

LINES = ["# Benchmarking Barrier", "# #processes = 4", "#repetitions t_avg[usec]", "1000 2.50"]


@pytest.mark.parametrize("output", [LINES, "\n".join(LINES)])
def test_text_and_lines_give_plain_data(output):
    table = {"benchmark": "Barrier", "processes": 4, "groups": 1, "idle": 0, "mode": None, "skipped": []}
    assert from_imb(output) == {
        "version": None,
        "provider": None,
        "complete": False,
        "tables": [{**table, "rows": [{"repetitions": 1000, "t_avg_usec": 2.5}]}],
    }


@pytest.mark.parametrize("output", [None, {"stdout": ""}, [1]])
def test_anything_else_is_refused(output):
    with pytest.raises(AnsibleFilterError, match="stdout"):
        from_imb(output)
