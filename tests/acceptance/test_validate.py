"""validate on light hosts: who is tested, what is refused, and what is left behind."""

import threading

import pytest

from lab import MPI_ROOT, light_hosts
from support.jobs import deploy
from support.validation_lab import USER, changed, failed, leftovers, passed, statuses, validate

SECRET = "s3cret 'value' $(id)"


@pytest.fixture(scope="module")
def lab():
    with light_hosts(4, mpi=True, login="admin") as lab:
        deploy(lab, timeout=120)
        yield lab


def test_a_healthy_cluster_passes_and_a_second_run_changes_nothing(lab):
    extra = {"I_MPI_WAIT_MODE": 1, "I_MPI_DEBUG": 5, "I_MPI_THREAD_ID_KEY": SECRET}
    inventory = lab.write_inventory(variables={"azure_rdma_mpi_env": extra})
    first = validate(lab, "-vvv", inventory=inventory, benchmarks=["Alltoall", "IMB-RMA:Unidir_put"], ranks_per_node=2)
    report = passed(first)
    assert report["provider"].startswith("tcp")
    alltoall, put = report["extra_benchmarks"]
    assert (alltoall["tables"][0]["processes"], put["tables"][0]["benchmark"]) == (2 * len(lab.hosts), "Unidir_put")
    written = [path.read_text() for path in lab.output_dir.glob("[rjl]*") if path.is_file()]
    written += [path.read_text() for path in lab.output_dir.glob("logs/*")]
    assert any("I_MPI_THREAD_ID_KEY=********" in text for text in written)
    assert not any("s3cret" in text for text in (first.output, *written))
    assert int(lab.sh("n03", "grep -c healthy /var/lib/azure-rdma/status.json").stdout) == len(lab.hosts)

    second = validate(lab, validate_depth="all_pairs", message_sizes=[8, 5_000_000], iterations=3, launch_timeout=30)
    assert "sweep" in [launch["purpose"] for launch in passed(second)["launches"]]
    assert not any(second.changed.values())
    assert not leftovers(lab)


def test_one_node_under_a_limit_is_tested_against_known_good_ones(lab):
    report = passed(validate(lab, "--limit", "n03"))
    assert statuses(report) == {"n03": "healthy"}
    assert report["scope"]["partners"]


def test_check_mode_launches_nothing_and_says_so(lab):
    before = (lab.output_dir / "report.json").read_text()
    result = validate(lab, "--check")
    assert (result.returncode, "no verdict" in result.output, "Launch 1" in result.output) == (0, True, False)
    assert (lab.output_dir / "report.json").read_text() == before


def test_no_matching_host_fails_and_retires_the_earlier_report(lab):
    assert (lab.output_dir / "report.json").exists()
    result = validate(lab, hosts="nothing")
    assert result.returncode != 0
    assert "No host matches" in result.output
    assert not (lab.output_dir / "report.json").exists()


def test_a_single_node_is_refused(lab):
    report = failed(validate(lab, inventory=lab.write_inventory(hosts=["n01"])), "too-few-nodes")
    assert (report["launches"], report["culprits"]["hosts"]) == ([], [])


def test_the_switch_off_is_refused(lab):
    assert set(statuses(failed(validate(lab, enabled=False), "rdma-disabled")).values()) == {"untested"}


def test_a_misspelt_benchmark_fails(lab):
    result = validate(lab, benchmarks=["Altoall"])
    failed(result, "benchmark-incomplete", [])
    assert "no benchmark Altoall" in result.output
    assert not leftovers(lab)


def test_a_busy_node_is_left_alone_and_a_head_node_is_out_of_scope(lab):
    job = "cp /bin/sleep /tmp/hydra_pmi_proxy; (setsid /tmp/hydra_pmi_proxy 100 & echo $! >/tmp/job) >/dev/null 2>&1"
    inventory = lab.write_inventory(host_vars={"n01": {"azure_rdma_has_adapter": False}})
    with changed(lab, "n02", job, "kill $(cat /tmp/job)"):
        report = failed(validate(lab, inventory=inventory), "node-busy", ["n02"])
        assert statuses(report) == {"n02": "untested", "n03": "healthy", "n04": "healthy"}
        assert (report["verdict"], list(report["scope"]["outside"])) == ("inconclusive", ["n01"])
        passed(validate(lab, inventory=inventory, validate_busy=True))


def test_a_name_that_resolves_ten_seconds_late_passes(lab):
    """Counted from the moment the launcher starts to ask. n02 lacks the launcher's name as long."""
    late = """
        cp /etc/hosts /tmp/hosts; grep -vw {} /tmp/hosts >/etc/hosts
        for _ in $(seq 200); do ls -d /tmp/azure-rdma-* && break; sleep 0.2; done; sleep 10; cat /tmp/hosts >/etc/hosts
    """
    edits = [threading.Thread(target=lab.sh, args=(a, late.format(b))) for a, b in (("n01", "n03"), ("n02", "n01"))]
    for edit in edits:
        edit.start()
    result = validate(lab, ready_timeout=None)
    for edit in edits:
        edit.join()
    passed(result)
    assert "Waiting for n02, n03" in result.output


def test_the_default_fabric_is_refused_without_adapters(lab):
    default = lab.write_inventory(variables={"azure_rdma_fabric": None})
    report = failed(validate(lab, inventory=default), "adapter-missing", lab.hosts)
    assert (report["launches"], report["culprits"]["hosts"]) == ([], [])


def test_an_unreachable_host_is_named_and_the_rest_are_judged(lab):
    lab.stop_sshd("n01", keep_ansible=False)
    try:
        report = failed(validate(lab), "host-unreachable", ["n01"])
        assert statuses(report) == {"n01": "unreachable", "n02": "healthy", "n03": "healthy", "n04": "healthy"}
        for host in lab.hosts:
            lab.stop_sshd(host, keep_ansible=False)
        failed(validate(lab), "host-unreachable", lab.hosts)
    finally:
        lab.heal()


def test_a_cluster_set_up_by_hand_passes_and_is_left_as_it_was(lab):
    """The inventory knows the nodes by aliases, and only the first node may log in, and only to the others."""
    lab.sh("n01", "useradd -m -p '*' hpc; runuser -u hpc -- ssh-keygen -qN '' -t ed25519 -f ~hpc/.ssh/id_ed25519")
    key = lab.sh("n01", "cat ~hpc/.ssh/id_ed25519.pub").stdout.strip()
    for host in lab.hosts:
        lab.sh(host, f"rm -r /etc/azure-rdma /var/lib/azure-rdma; userdel -rf {USER}")
    for host in lab.hosts[1:]:
        lab.sh(host, f"useradd -m -p '*' -s /bin/bash hpc; mkdir ~hpc/.ssh; echo '{key}' >~hpc/.ssh/authorized_keys")
    lab.sh("n01", "ssh-keyscan n02 n03 n04 >~hpc/.ssh/known_hosts")
    inventory = lab.folder / "aliases.yml"
    inventory.write_text(lab.inventory.read_text().replace('"n0', '"vm0'))
    files = "find /etc /home /opt /tmp /var/lib /var/tmp -xdev -name .ansible -prune -o ! -type d -ls"
    before = [lab.sh(host, files).stdout for host in lab.hosts]

    report = passed(validate(lab, inventory=inventory, job_users=["hpc"], mpi_root=MPI_ROOT))
    assert list(report["hosts"]) == ["vm01", "vm02", "vm03", "vm04"]
    assert [lab.sh(host, files).stdout for host in lab.hosts] == before
    assert not any(lab.sh(host, "ls -d /tmp/azure-rdma-*; pgrep -u hpc", check=False).stdout for host in lab.hosts)
