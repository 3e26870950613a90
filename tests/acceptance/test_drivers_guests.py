"""`drivers` on real kernels with real verbs. The tests are steps in the life of two guests, and run in order."""

import pytest

from lab import rdma_guests

pytestmark = pytest.mark.guests

SABOTAGE = "/etc/systemd/system/azure-rdma-soft-roce.service.d"
CONSENT = {"azure_rdma_allow_reboot": True, "azure_rdma_port_timeout": 10, "azure_rdma_reboot_timeout": 240}


@pytest.fixture(scope="module")
def lab():
    with rdma_guests(2, login="admin") as guests:
        # A real need for a reboot: this kernel will load no module until it has had one.
        guests.sh("n01", "echo 1 >/proc/sys/kernel/modules_disabled")
        yield guests


def drivers(lab, **variables):
    result = lab.playbook("drivers", extra_vars={"azure_rdma_tuning": True, **variables}, timeout=300)
    print(result.seconds, result.output)
    return result


def errors(result):
    assert result.returncode != 0
    findings = result.report("health.json")["findings"]
    return {finding["code"]: finding["hosts"] for finding in findings if finding["severity"] == "error"}


def boot_id(lab, host):
    return lab.sh(host, "cat /proc/sys/kernel/random/boot_id").stdout


def untouched(lab, host):
    return lab.sh(host, "find /etc /usr/bin -name '*azure-rdma*' -o -name ibv_devinfo").stdout == ""


def test_a_canary_that_needs_a_reboot_stops_without_consent(lab):
    before = boot_id(lab, "n01")
    result = drivers(lab)
    assert errors(result) == {"reboot-required": ["n01"]}
    assert "azure_rdma_allow_reboot" in result.output
    assert boot_id(lab, "n01") == before
    assert untouched(lab, "n02")


def test_a_canary_that_comes_back_without_rdma_leaves_the_other_untouched(lab):
    before = boot_id(lab, "n01")
    lab.sh("n01", f"mkdir {SABOTAGE} && printf '[Service]\\nExecCondition=false\\n' >{SABOTAGE}/off.conf")
    assert errors(drivers(lab, **CONSENT)) == {"adapter-missing": ["n01"]}
    assert boot_id(lab, "n01") != before
    assert untouched(lab, "n02")


def test_install_reboot_and_verify_pass_and_only_a_node_in_need_is_rebooted(lab):
    lab.sh("n01", f"rm -r {SABOTAGE}")
    lab.sh("n02", "echo 1 >/proc/sys/kernel/modules_disabled")
    before = [boot_id(lab, host) for host in lab.hosts]
    assert drivers(lab, **CONSENT).returncode == 0
    assert [boot_id(lab, host) == old for host, old in zip(lab.hosts, before, strict=True)] == [True, False]
    for host in lab.hosts:
        shown = lab.sh(host, "ulimit -l; ibv_devinfo; cat /proc/sys/net/ipv4/neigh/default/gc_thresh3", "admin").stdout
        assert shown.startswith("unlimited\n")
        assert "PORT_ACTIVE" in shown
        assert shown.endswith("16384\n")
        assert lab.sh(host, "systemctl show -p LimitMEMLOCK --value ssh").stdout == "infinity\n"


def test_a_second_run_changes_nothing_and_flags_a_next_kernel_without_the_modules(lab):
    lab.sh("n02", "mkdir -p /boot /lib/modules/99.0 && touch /boot/vmlinuz-99.0 /lib/modules/99.0/modules.dep")
    result = drivers(lab, **CONSENT)
    assert result.returncode == 0
    assert set(result.changed.values()) == {0}
    assert "next-kernel-lacks-modules on n02:" in result.output


def test_a_device_that_only_root_may_open_fails(lab):
    lab.sh("n01", "chmod 600 /dev/infiniband/uverbs0")
    assert errors(drivers(lab)) == {"verbs-denied": ["n01"]}
