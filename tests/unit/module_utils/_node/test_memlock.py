import math
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._node.memlock import Account, Limit, login_limit, read_memlock
from plugins.module_utils._node.processes import read_processes
from plugins.module_utils._node.system import OperatingSystem
from support import sample
from support.hardware import write_tree
from support.limits import RULES
from support.nodes import process_files

ACCOUNT = Account("job", 2000, (2000, 2100), ("job", "hpc"))
KIB = 1024
ALMA = OperatingSystem("almalinux", "9.8", "redhat")
PAM = {
    "etc/ssh/sshd_config": "Include /etc/ssh/sshd_config.d/*.conf\nUsePAM no\n",
    "etc/ssh/sshd_config.d/50-vendor.conf": "UsePAM yes\n",
    "etc/pam.d/sshd": "session    include      password-auth\n",
    "etc/pam.d/password-auth": "session     required      pam_limits.so\n",
    **process_files(1, "systemd", parent=0, memlock=900 * KIB),
    **process_files(50, "sshd", memlock=64 * KIB),
}
UNLIMITED = {"etc/security/limits.d/90-hpc.conf": "* - memlock unlimited\r\n"}


def limits(root, files, system=ALMA):
    write_tree(root, files=files)
    return read_memlock(["not-yet-made"], read_processes(root), system, root)


@pytest.mark.parametrize(("rules", "kib"), RULES)
def test_rules_are_applied_as_pam_limits_does(rules, kib):
    assert login_limit(rules, ACCOUNT, (4096 * KIB, 8192 * KIB)) == kib * KIB


@pytest.mark.parametrize("name", ["good", "bad"])
def test_both_limit_samples_lift_memlock(name):
    assert login_limit(sample(f"azure/conf/limits.{name}.conf").read_text(), ACCOUNT, (0, 0)) == math.inf


def test_a_soft_limit_alone_does_not_lift_the_hard_one():
    assert login_limit("* soft memlock unlimited", ACCOUNT, (64, 8192)) == 8192


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, 64 * KIB),
        (UNLIMITED, None),
        (UNLIMITED | {"etc/security/limits.d/99-late.conf": "* hard memlock 128"}, 128 * KIB),
        (UNLIMITED | {"etc/security/limits.d/99-late.conf.off": "* hard memlock 128"}, None),
        (UNLIMITED | {"etc/ssh/sshd_config.d/10-first.conf": "usepam=no"}, 64 * KIB),
        (UNLIMITED | {"etc/pam.d/password-auth": "#session required pam_limits.so"}, 64 * KIB),
        (UNLIMITED | {"etc/pam.d/password-auth": "@include sshd"}, 64 * KIB),
        ({"etc/pam.d/password-auth": "session required pam_limits.so set_all"}, 900 * KIB),
    ],
)
def test_a_login_gets_the_files_only_if_sshd_reaches_pam_limits(tmp_path, files, expected):
    assert limits(tmp_path, PAM | files) == (Limit("login", "not-yet-made", expected),)


def test_debian_starts_from_the_limits_of_init(tmp_path):
    assert limits(tmp_path, PAM, OperatingSystem("debian", "12", "debian"))[0].bytes == 900 * KIB


def test_a_running_slurmd_keeps_its_limit_whatever_the_files_say(tmp_path):
    daemons = process_files(60, "slurmd", memlock=64 * KIB) | process_files(61, "containerd", memlock=KIB)
    assert limits(tmp_path, PAM | UNLIMITED | daemons)[1:] == (Limit("service", "slurmd", 64 * KIB),)
    assert limits(tmp_path, process_files(62, "kubelet"))[1] == Limit("service", "containerd", KIB)


def test_a_stopped_slurmd_gets_what_systemd_would_give_it(tmp_path, monkeypatch):
    stand_in = {"bin/systemctl": "#!/bin/sh\necho LimitMEMLOCK=infinity; echo LimitMEMLOCKSoft=65536\n"}
    os.chmod(write_tree(tmp_path, files=stand_in) / "bin/systemctl", 0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    found = limits(tmp_path, PAM | {"usr/lib/systemd/system/slurmd.service": ""}, OperatingSystem(systemd=True))
    assert found[1] == Limit("service", "slurmd", 65536)


WORDS = st.sampled_from(
    ["*", "job", "@hpc", ":", "@:", "1:", "@:2100", "-", "soft", "memlock", "-1", "9" * 30, "\n", "#"]
)


@given(st.lists(WORDS | st.text(max_size=4), max_size=20))
def test_any_rules_give_a_limit(words):
    assert login_limit(" ".join(words), ACCOUNT, (1, 2)) >= 0
