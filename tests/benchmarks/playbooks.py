"""Wall time of every playbook, the inventory plugin and rdma-run as users call them, on 4, 16 and 64 light hosts."""

import sys
import time

from lab import light_hosts
from support import CHECKOUT

EVERYONE = {"azure_rdma_select": "all", "azure_rdma_confirm": True}
# In this order, so that `cluster` and `runtime` are first runs and `site` changes nothing.
PLAYBOOKS = {
    "drivers": {},
    "cluster": {},
    "runtime": {},
    "validate": {},
    "site": {},
    "health": {},
    "support_bundle": {},
    "job": {"azure_rdma_job_file": CHECKOUT / "examples/jobs/imb.yml"},
    "run_command": {"azure_rdma_command": "uname -r", **EVERYONE},
    "copy_files": {"azure_rdma_src": CHECKOUT / "LICENSE", "azure_rdma_dest": "/opt/", **EVERYONE},
}


def timed(call):
    started = time.monotonic()
    call()
    return time.monotonic() - started


def measure(count):
    times = {}
    with light_hosts(count, mpi=True) as lab:
        for name, variables in PLAYBOOKS.items():
            result = lab.playbook(name, extra_vars=variables)
            assert result.returncode == 0, result.output
            times[name] = result.seconds
        times["rdma-run"] = timed(lambda: lab.sh("n01", "rdma-run -- true", user="rdmajob"))
        source = lab.output_dir / "own.machine_list.yml"
        source.write_text("plugin: hpcops.azure_rdma.machine_list\npath: machines.yml\n")
        times["machine_list"] = timed(lambda: lab.run(["ansible-inventory", "-i", source, "--list"], check=True))
    print(f"{count} hosts:", ", ".join(f"{name} {seconds:.1f}" for name, seconds in times.items()), flush=True)


if __name__ == "__main__":
    for count in sys.argv[1:] or (4, 16, 64):
        measure(int(count))
