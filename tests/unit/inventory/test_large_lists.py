"""The commonest ways past a limit. tests/acceptance/test_input_limits.py has the rest, and the other readers."""

import pytest

from support.capped import assert_refused, read_capped


@pytest.mark.parametrize(
    ("piece", "times", "cause"),
    [
        (",", 30_000_000, "more than 1,000,000 cells"),
        ("a\n", 15_000_000, "more than 1,000,000 lines"),
        ("n[1-99999]\n", 300, "more than 200,000 names in its ranges"),
    ],
    ids=["commas", "rows", "ranges"],
)
def test_a_list_past_a_limit_is_refused_quickly_in_little_memory(tmp_path, piece, times, cause):
    assert_refused(read_capped(tmp_path, "list", piece * times), cause)
