"""A site that was in use before we came: Debian 13, hardened, with NFS homes and a Slurm job between two steps.

n01 serves /home and runs slurmctld. n01 and n02 are idle, and the job has n03. The tests run in order.
"""

import shlex
from concurrent.futures import ThreadPoolExecutor

import pytest

from lab import rdma_guests
from lab.system import wait_for
from support import slurm
from support.jobs import USER
from support.node_files import ACCOUNT_TABLES, differing, files_of

pytestmark = pytest.mark.guests

NAMES = {"n01": "hpc-1", "n02": "hpc-2", "n03": "hpc-3"}
CONSENT = {"azure_rdma_allow_reboot": True}
HARDEN = """
    echo 'session optional pam_umask.so umask=077' >>/etc/pam.d/common-session
    echo 'session optional pam_umask.so umask=077' >>/etc/pam.d/common-session-noninteractive
    echo 'Defaults umask=0077' >/etc/sudoers.d/umask
    mountpoint -q /tmp || mount -t tmpfs tmp /tmp
    mount -o remount,noexec /tmp
"""
TWO_STEPS = "srun hostname; until [ -e go ]; do sleep 2; done; srun hostname"
JOB = "Slurm job 1 (forecast) of ann"
MARKS = "cat /proc/sys/kernel/random/boot_id; systemctl show -p MainPID slurmd"


@pytest.fixture(scope="module")
def lab():
    packages = (*slurm.PACKAGES, "nfs-kernel-server")
    with rdma_guests(3, release="trixie", login="admin", mpi=True, packages=packages) as lab:
        export = f"/home {lab.address('n01')}/24(rw,async,root_squash,no_subtree_check)"
        lab.sh("n01", f"set -e; useradd -m -u 2000 ann; echo '{export}' >/etc/exports; systemctl restart nfs-server")
        mount = f"useradd -M -u 2000 ann; mount -t nfs4 {lab.address('n01')}:/home /home"
        # Ansible's login has its home on NFS on n02, and on the node's own disk on n03.
        on_each(lab, {"n02": mount, "n03": f"usermod -m -d /srv/admin admin; {mount}"})
        slurm.start(lab, names=NAMES, cpus=1, settings="MessageTimeout=60")
        on_each(lab, dict.fromkeys(lab.hosts, HARDEN))
        script = f"salloc --job-name forecast --nodelist hpc-3 sh -c {shlex.quote(TWO_STEPS)}; echo exit $?"
        lab.sh("n01", f"setsid -f sh -c {shlex.quote(script)} >job.out 2>&1 </dev/null", user="ann")
        wait_for(lambda: "n03" in job_output(lab), "the first step", 120, interval=2)
        yield lab


@pytest.fixture(scope="module")
def before(lab):
    return {"marks": lab.sh("n03", MARKS).stdout, "files": files_of(lab, "n02", ("/etc", "/usr/local"))}


def on_each(lab, scripts):
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda host: lab.sh(host, f"set -e; {scripts[host]}"), scripts))


def job_output(lab):
    return [line for line in lab.sh("n01", "cat ~ann/job.out").stdout.splitlines() if not line.startswith("salloc:")]


def play(lab, name, *arguments, timeout=300, **variables):
    result = lab.playbook(name, *arguments, extra_vars=variables, timeout=timeout)
    print(f"{name} took {result.seconds:.0f} s\n{result.output}")
    return result


def findings(report, *severities):
    return {
        (finding["code"], host): f"{finding['cause']} {finding['next_step']}"
        for finding in report["findings"]
        if finding["severity"] in severities
        for host in finding["hosts"] or [""]
    }


def test_the_site_is_as_hard_as_it_claims(lab, before):
    probe = "sudo sh -c umask; cp /bin/true /tmp/true; /tmp/true || echo noexec; sudo mkdir /home/x || echo squashed"
    assert lab.sh("n02", probe, user="admin").stdout.split() == ["0077", "noexec", "squashed"]
    assert lab.sh("n03", "pgrep -u ann; command -v ibv_devinfo", check=False).stdout == ""


def test_site_sets_up_every_node_and_benchmarks_only_the_idle_ones(lab, before):
    report = play(lab, "site", timeout=900, **CONSENT).report()
    statuses = {host: entry["status"] for host, entry in report["hosts"].items()}
    assert statuses == {"n01": "healthy", "n02": "healthy", "n03": "untested"}
    assert report["verdict"] == "inconclusive"
    assert not findings(report, "error")
    assert JOB in findings(report, "warning")["node-busy", "n03"]
    assert {host for launch in report["launches"] for host in launch["hosts"]} == {"n01", "n02"}
    look = "ibv_devinfo | grep -c PORT_ACTIVE; ulimit -l; cat /sys/class/infiniband/*/ports/1/hw_counters/rcvd_pkts"
    assert lab.sh("n03", f"rdma-run --help >/dev/null && ssh n02 true && {look}", user=USER).stdout.split() == [
        "1",
        "unlimited",
        "0",
    ]
    assert lab.sh("n03", MARKS).stdout == before["marks"]


def test_the_jobs_node_is_not_rebooted_though_it_needs_a_reboot_and_there_is_consent(lab, before):
    lab.sh("n03", "rmmod rdma_ucm && echo 1 >/proc/sys/kernel/modules_disabled")
    result = play(lab, "drivers", "--limit", "n03", **CONSENT)
    assert result.returncode != 0
    said = findings(result.report("health.json"), "error")["node-busy", "n03"]
    assert "A reboot is needed" in said
    assert JOB in said
    assert lab.sh("n03", MARKS).stdout == before["marks"]


def test_the_job_runs_its_second_step(lab):
    assert job_output(lab) == ["n03"]
    lab.sh("n01", "touch go", user="ann")
    wait_for(lambda: "exit" in job_output(lab)[-1], "the job to end", 120, interval=2)
    assert job_output(lab) == ["n03", "n03", "exit 0"]


def test_health_ends_and_says_why_while_the_nfs_server_is_away(lab):
    lab.sh("n01", "systemctl stop nfs-server")
    try:
        result = play(lab, "health", timeout=120)
    finally:
        lab.sh("n01", "systemctl start nfs-server")
    assert result.returncode != 0
    report = result.report("health.json")
    errors = findings(report, "error")
    assert f"the nfs4 mount /home from {lab.address('n01')}:/home" in errors["home-stuck", "n03"]
    assert any("nfs" in text.lower() for (_, host), text in errors.items() if host == "n02")
    assert report["hosts"]["n01"]["status"] == "healthy"


def test_a_node_is_uninstalled_and_the_others_keep_their_trust_in_the_shared_home(lab, before):
    # The server lets no file be opened until its clients are back.
    on_each(lab, dict.fromkeys(("n02", "n03"), f"runuser -u {USER} -- cat /home/{USER}/.ssh/config"))
    result = play(lab, "uninstall", "--limit", "n02", azure_rdma_confirm=True)
    assert result.returncode == 0
    assert "since n01, n03 may share that home" in result.output
    assert lab.sh("n03", "ssh n01 hostname", user=USER).stdout == "n01\n"
    left = differing(before["files"], files_of(lab, "n02", ("/etc", "/usr/local"))) - ACCOUNT_TABLES
    # Installing it has also linked its init script into /etc/rc?.d.
    of_the_package = lab.sh("n02", "dpkg -L rdma-core; ls /etc/rc?.d/*iwpmd").stdout.split()
    assert left <= set(of_the_package)
