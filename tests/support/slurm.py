"""Real Slurm on light hosts: `light_hosts(count, packages=slurm.PACKAGES)`, then `slurm.start(lab)`."""

import shlex

from lab.system import wait_for

PACKAGES = ("libpmi2-0", "munge", "slurm-client", "slurmctld", "slurmd")
CONFIG = "/etc/slurm/slurm.conf"

_SETTINGS = """\
ClusterName=lab
SlurmUser=root
AuthType=auth/munge
StateSaveLocation=/var/lib/slurm/slurmctld
SlurmdSpoolDir=/var/lib/slurm/slurmd
SlurmctldLogFile=/var/log/slurmctld.log
SlurmdLogFile=/var/log/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
ReturnToService=2
MpiDefault=none
PartitionName=all Nodes=ALL Default=YES State=UP
"""


def start(lab, nodes=None, settings="", names=None, cpus=4):
    """The controller runs on the first host. `names` maps hosts to Slurm's names where those should differ.

    It returns once every node has registered. `settings` are further lines of slurm.conf. Job accounts must exist.
    """
    nodes = list(nodes or lab.hosts)
    names = {host: (names or {}).get(host, host) for host in nodes}
    head = lab.hosts[0]
    lines = [f"SlurmctldHost={head}({lab.address(head)})"]
    lines += [
        f"NodeName={names[host]} NodeHostname={host} NodeAddr={lab.address(host)} CPUs={cpus} RealMemory=8192"
        for host in nodes
    ]
    config = "\n".join([*lines, _SETTINGS, settings, ""])
    # All hosts come from one image, so they have the same munge key.
    prepare = f"""
        printf %s {shlex.quote(config)} >{CONFIG}
        echo CgroupPlugin=cgroup/v1 >/etc/slurm/cgroup.conf
        install -d -o munge /run/munge
        runuser -u munge -- munged --force
    """
    for host in lab.hosts:
        lab.sh(host, f"set -e; {prepare}")
    lab.sh(head, "slurmctld")
    for host in nodes:
        lab.sh(host, f"slurmd -N {names[host]}")

    def registered():
        return [state for state, _ in states(lab).values() if not state.startswith("unk")]

    wait_for(lambda: len(registered()) == len(nodes), "Slurm's nodes", 60, interval=0.3)


def states(lab):
    """Each node's state, such as idle or drained, and its reason."""
    shown = lab.sh(lab.hosts[0], "sinfo --noheader --Node --format='%N|%T|%E'", check=False).stdout
    return {name: (state, reason) for name, state, reason in (line.split("|", 2) for line in shown.splitlines())}
