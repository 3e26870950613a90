import pytest

from plugins.module_utils._cluster.accounts import OWN_COMMENT, stop_ageing
from support.hardware import write_tree


@pytest.mark.parametrize(
    ("comment", "shadow", "changes"),
    [
        (OWN_COMMENT, "*:20000:1:365:7:30::", True),
        (OWN_COMMENT, "*:20000:0:99999:7:::", False),
        (OWN_COMMENT, "*:20000:1::7:::", False),
        (OWN_COMMENT, "$y$given$later:20000:1:365:7:30::", False),
        ("Ann", "*:20000:1:365:7:30::", False),
    ],
)
def test_only_an_account_of_ours_without_a_password_stops_ageing(tmp_path, comment, shadow, changes):
    tables = {"etc/passwd": f"job:x:30000:30000:{comment}:/home/job:/bin/bash\n", "etc/shadow": f"job:{shadow}\n"}
    assert bool(stop_ageing("job", check_mode=True, root=write_tree(tmp_path, files=tables))) == changes
    assert stop_ageing("from-ldap", check_mode=True, root=tmp_path) == []
