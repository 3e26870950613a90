"""run_command beside other ways to reach the same hosts, and machine_list beside a static inventory.

Run as root: PYTHONPATH=tests python tests/benchmarks/maintenance.py
"""

import json
import subprocess
import tempfile
import time
from pathlib import Path

import yaml

from lab import light_hosts

HOSTS = 16
LISTED = 10_000


def seconds(run):
    started = time.monotonic()
    assert run().returncode == 0
    return time.monotonic() - started


def compare(title, ours, others):
    own = seconds(ours)
    print(f"{title}: {own:.2f} s")
    for name, run in others.items():
        other = seconds(run)
        print(f"  {name}: {other:.2f} s, {other / own:.2f} times ours")


def commands(lab, command):
    given = {"azure_rdma_select": "all", "azure_rdma_confirm": True, "azure_rdma_command": command}
    one_by_one = (
        f"for host in {' '.join(map(lab.address, lab.hosts))}; do ssh -nF ssh_config $host {command} || exit; done"
    )
    others = {
        "ssh to one host after another, as paictl does": lambda: lab.run(["sh", "-c", one_by_one], cwd=lab.folder),
        "ansible -m shell": lambda: lab.run(["ansible", "azure_rdma", "-b", "-m", "shell", "-a", command]),
    }
    compare(f"run_command `{command}` on {HOSTS} hosts", lambda: lab.playbook("run_command", extra_vars=given), others)


def inventories(folder):
    rows = [(f"n{n}", f"10.0.{n // 250}.{n % 250 + 1}", f"r{n // 40}") for n in range(LISTED)]
    hosts = {name: {"ansible_host": ip, "azure_rdma_labels": {"rack": rack}} for name, ip, rack in rows}
    (folder / "static.yml").write_text(yaml.safe_dump({"azure_rdma": {"hosts": hosts}}))
    (folder / "list.csv").write_text("".join(f"{','.join(row)}\n" for row in [("name", "ip", "rack"), *rows]))
    (folder / "a.machine_list.yml").write_text(
        json.dumps({"plugin": "hpcops.azure_rdma.machine_list", "path": "list.csv"})
    )

    def load(name):
        argv = ["ansible", "-i", folder / name, "n9999", "--list-hosts"]
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        assert "n9999" in done.stdout
        return done

    compare(
        f"machine_list with {LISTED:,} hosts",
        lambda: load("a.machine_list.yml"),
        {"static YAML": lambda: load("static.yml")},
    )


if __name__ == "__main__":
    with light_hosts(HOSTS) as lab:
        lab.run(["ansible", "azure_rdma", "-m", "raw", "-a", "true"], check=True)
        for command in ("true", "sleep 1"):
            commands(lab, command)
        with tempfile.TemporaryDirectory() as scratch:
            inventories(Path(scratch))
