"""Real Slurm on light hosts or guests: start the lab with `packages=slurm.PACKAGES`, then `slurm.start(lab)`."""

import shlex
from concurrent.futures import ThreadPoolExecutor

from lab.guests import GuestLab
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
    configure = f"set -e; printf %s {shlex.quote(config)} >{CONFIG}"
    # All hosts come from one image, so they have the same munge key.
    if isinstance(lab, GuestLab):
        _start_units(lab, configure, nodes)
    else:
        _start_daemons(lab, configure, names)

    def registered():
        return [state for state, _ in states(lab).values() if not state.startswith("unk")]

    wait_for(lambda: len(registered()) == len(nodes), "Slurm's nodes", 60, interval=0.3)


def _start_daemons(lab, configure, names):
    prepare = f"""
        {configure}
        echo CgroupPlugin=cgroup/v1 >/etc/slurm/cgroup.conf
        install -d -o munge /run/munge
        runuser -u munge -- munged --force
    """
    for host in lab.hosts:
        lab.sh(host, prepare)
    lab.sh(lab.hosts[0], "slurmctld")
    for host, name in names.items():
        lab.sh(host, f"slurmd -N {name}")


def _start_units(lab, configure, nodes):
    """The distribution's own units, with control groups. Its slurmctld runs as the account slurm."""

    def start_on(host):
        units = "slurmctld " * (host == lab.hosts[0]) + "slurmd" * (host in nodes)
        as_slurm = f"sed -i -e s/^SlurmUser=.*/SlurmUser=slurm/ -e s,/var/log/,/var/log/slurm/, {CONFIG}"
        lab.sh(host, f"{configure}; {as_slurm}; systemctl reset-failed; systemctl restart munge {units}")

    start_on(lab.hosts[0])
    with ThreadPoolExecutor() as pool:
        list(pool.map(start_on, lab.hosts[1:]))


def states(lab):
    """Each node's state, such as idle or drained, and its reason."""
    shown = lab.sh(lab.hosts[0], "sinfo --noheader --Node --format='%N|%T|%E'", check=False).stdout
    return {name: (state, reason) for name, state, reason in (line.split("|", 2) for line in shown.splitlines())}
