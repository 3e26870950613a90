"""The public modules' ansible-doc examples, as they stand, in a play of the user's own on light hosts."""

import importlib

from lab import light_hosts
from lab.cache import cache_dir

OURS = "/etc/azure-rdma /etc/hosts /etc/security/limits.d /etc/modules-load.d /etc/systemd ~rdmajob/.ssh"
FILES = f"find {OURS} -type f -exec sha256sum {{}} + 2>/dev/null | sort"
OLD_HABIT = """
- hpcops.azure_rdma.cluster_files:
    cluster: {machines: [{name: other, address: 192.0.2.4}]}
  become: true
"""


def run_tasks(lab, folder, tasks):
    (folder / "tasks.yml").write_text(tasks)
    play = "- {hosts: azure_rdma, gather_facts: false, strategy: free, tasks: [import_tasks: tasks.yml]}"
    (folder / "own.yml").write_text(play.replace("free", "linear") if "run_once" in tasks else play)
    return lab.run(["ansible-playbook", "own.yml"], cwd=folder)


def run_example(lab, folder, module):
    done = run_tasks(lab, folder, importlib.import_module(f"plugins.modules.{module}").EXAMPLES)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def test_the_examples_work_on_a_fresh_node_and_leave_a_working_one_as_it_is(tmp_path):
    (tmp_path / "wheels").symlink_to(cache_dir() / "wheels")
    with light_hosts(2, login="admin") as lab:
        for module in ("rdma_facts", "rdma_config", "intel_mpi"):
            run_example(lab, tmp_path, module)
        assert lab.sh("n02", "ls /opt/azure-rdma/intel-mpi-*/bin/mpiexec.hydra", user="admin").stdout
        assert "memlock unlimited" in lab.sh("n02", "cat /etc/security/limits.d/*").stdout

        result = lab.playbook("runtime")
        assert result.returncode == 0, result.output
        wider = "- {hpcops.azure_rdma.rdma_config: {memlock: [logins, services]}, become: true}"
        assert run_tasks(lab, tmp_path, wider).returncode == 0
        before = {host: lab.sh(host, FILES).stdout for host in lab.hosts}
        lab.sh("n02", "rm /etc/azure-rdma/hostfile.intel ~rdmajob/.ssh/authorized_keys")

        for module in ("rdma_facts", "rdma_config", "intel_mpi", "cluster_files"):
            run_example(lab, tmp_path, module)
        assert "not a later one of that cluster" in run_tasks(lab, tmp_path, OLD_HABIT).stdout
        assert {host: lab.sh(host, FILES).stdout for host in lab.hosts} == before
