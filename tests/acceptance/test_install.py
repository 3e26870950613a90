"""The collection as users get it: installed outside the checkout and run by its full name."""

import subprocess

import pytest

from lab import light_hosts
from support import CHECKOUT
from support.playbooks import program


def galaxy(folder, *arguments):
    environment = {"PATH": "/usr/bin:/bin", "LANG": "C.UTF-8", "HOME": str(folder)}
    command = [program("ansible-galaxy"), "collection", *map(str, arguments)]
    subprocess.run(command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, check=True, timeout=300)


@pytest.mark.parametrize("source", ["tarball", "git"])
def test_site_runs_from_an_installed_copy(source, tmp_path):
    if source == "tarball":
        galaxy(tmp_path, "build", CHECKOUT)
        galaxy(tmp_path, "install", next(tmp_path.glob("*.tar.gz")))
    else:
        galaxy(tmp_path, "install", f"git+file://{CHECKOUT}")
    installed = tmp_path / ".ansible/collections"
    before = set(installed.rglob("*.json"))
    with light_hosts(2, mpi=True) as lab:
        environment = {"ANSIBLE_COLLECTIONS_PATH": str(installed), "PYTHONPATH": ""}
        done = lab.run(["ansible-playbook", "hpcops.azure_rdma.site"], cwd=tmp_path, env=environment)
    assert done.returncode == 0, done.stdout
    assert '"pass"' in (tmp_path / "azure-rdma-out/report.json").read_text()
    assert set(installed.rglob("*.json")) == before
