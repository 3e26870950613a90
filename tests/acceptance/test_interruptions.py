"""A killed controller or a full disk leaves no file half written, and the next run converges."""

import json
import os
import signal
import subprocess

import pytest
import yaml

from lab import light_hosts
from plugins.module_utils._files import BEGIN, END

SET_UP = ("--skip-tags", "validate")
# Each is reached while the task before it has just changed the nodes and this one is about to.
TASKS = ("Write the lists", "Install packages", "Install Intel MPI", "Give them a home", "Write the job environment")


@pytest.fixture(scope="module")
def lab():
    with light_hosts(2) as hosts:
        yield hosts


def assert_whole(lab):
    for host in lab.hosts:
        for path, parse in {"cluster.json": json.loads, "machines.yml": yaml.safe_load}.items():
            if text := lab.sh(host, f"cat /etc/azure-rdma/{path}", check=False).stdout:
                assert len(parse(text)["machines"]) == len(lab.hosts)
        hosts = lab.sh(host, "cat /etc/hosts").stdout
        assert hosts.count(BEGIN) == hosts.count(END)
        assert "localhost" in hosts
        assert not lab.sh(host, "find /etc /usr/local/bin /home -name '.*.tmp'").stdout
        lab.sh(host, "for root in /opt/azure-rdma/intel-mpi-*/; do [ ! -d $root ] || [ -x $root/bin/fi_info ]; done")


def assert_converges(lab, *arguments):
    result = lab.playbook("site", *SET_UP, *arguments)
    assert result.returncode == 0, result.output
    assert set(lab.playbook("site", *SET_UP, *arguments).changed.values()) == {0}
    assert_whole(lab)
    assert len(lab.sh("n01", "rdma-run -- hostname", user="rdmajob").stdout.split()) == len(lab.hosts)


def kill_during(lab, task):
    command = [
        "ansible-playbook",
        "hpcops.azure_rdma.site",
        *SET_UP,
        "-vvv",
        f"-eazure_rdma_output_dir={lab.output_dir}",
    ]
    run = lab.popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, start_new_session=True)
    with run:
        assert any(line.startswith("TASK") and task in line for line in run.stdout), f"{task} never ran"
        assert any("Using module file" in line for line in run.stdout)
        assert any("SSH: EXEC" in line for line in run.stdout)
        os.killpg(run.pid, signal.SIGKILL)


def test_the_controller_is_killed_in_each_changing_task(lab):
    for task in TASKS:
        for host in lab.hosts:
            lab.replace(host)
        kill_during(lab, task)
        assert_converges(lab)


@pytest.mark.parametrize("folder", ["/etc/azure-rdma", "/opt/azure-rdma", "/home", "/usr/local/bin"])
def test_a_disk_fills_up(lab, folder):
    lab.replace("n02")
    lab.sh("n02", f"mkdir -p {folder}; mount -t tmpfs -o size=12k,mode=755 full {folder}")
    lab.sh("n02", f"head -c 8k /dev/zero > {folder}/ballast")
    result = lab.playbook("site", *SET_UP)
    assert result.returncode != 0
    assert "No space left on device" in result.output, result.output
    assert_whole(lab)
    lab.sh("n02", f"mount -o remount,size=1g {folder}")
    assert_converges(lab)
