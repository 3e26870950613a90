"""The collection as users get it: installed outside the checkout and run by its full name."""

import json
import re
import subprocess

from lab import light_hosts
from support import CHECKOUT
from support.playbooks import program

# What the other pages take for granted: files, an account, and a yes to the question.
ASSUMED = (
    "cp -r .ansible/collections/ansible_collections/hpcops/azure_rdma/examples . && echo true >fix.sh",
    "ansible-playbook -i hosts.ini hpcops.azure_rdma.runtime -e azure_rdma_job_users=rdmajob,hpcuser",
    "cd $(dirname hosts.ini) && mkdir group_vars && echo 'azure_rdma_confirm: true' >group_vars/all.yml",
)


def galaxy(folder, *arguments):
    environment = {"PATH": "/usr/bin:/bin", "LANG": "C.UTF-8", "HOME": str(folder)}
    command = [program("ansible-galaxy"), "collection", *map(str, arguments)]
    subprocess.run(command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, check=True, timeout=300)


def follow(folder, commands):
    """Run commands as an admin would, with nothing of the checkout in sight."""
    installed = folder / ".ansible/collections"
    before = set(installed.rglob("*.json"))
    with light_hosts(3, mpi=True, login="admin") as lab:
        environment = {"ANSIBLE_COLLECTIONS_PATH": str(installed), "PYTHONPATH": ""}
        for command in commands:
            done = lab.run(
                ["bash", "-c", command.replace("hosts.ini", str(lab.inventory))], cwd=folder, env=environment
            )
            assert done.returncode == 0, command + done.stdout + done.stderr
    assert json.loads((folder / "azure-rdma-out/report.json").read_text())["verdict"] == "pass"
    assert set(installed.rglob("*.json")) == before


def shown(*pages):
    """The commands for the controller. Other tests give kubectl the manifests, and rdma-run its options."""
    return re.findall(r"^\$ ((?:ansible|cp ).*)", "".join(page.read_text() for page in pages), re.MULTILINE)


def test_the_manuals_commands_run_from_the_tarball(tmp_path):
    galaxy(tmp_path, "build", CHECKOUT)
    galaxy(tmp_path, "install", next(tmp_path.glob("*.tar.gz")))
    first = [CHECKOUT / "docs/tutorial.md", CHECKOUT / "docs/day-two.md"]
    last = CHECKOUT / "docs/uninstall.md"
    others = sorted(set(CHECKOUT.glob("docs/*.md")).difference([*first, last]))
    # The page's last command is for a machine that has left, which test_uninstall.py has.
    follow(tmp_path, [*shown(*first), *ASSUMED, *shown(*others), *shown(last)[:-1]])


def test_site_runs_from_a_git_url(tmp_path):
    galaxy(tmp_path, "install", f"git+file://{CHECKOUT}")
    follow(tmp_path, ["ansible-playbook -i hosts.ini hpcops.azure_rdma.site"])
