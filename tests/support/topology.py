"""Synthetic machines and fabrics for the topology and placement tests."""

from plugins.module_utils._cluster.model import Cluster, Machine
from support import infiniband_port

PORTS = (infiniband_port(state=""),)


def machine(name, *switches, **changes):
    return Machine(
        **{"name": name, "address": "", "vm_id": f"vm-{name}", "switches": switches, "ports": PORTS} | changes
    )


def fat_tree(pods):
    """A cluster from each pod's list of leaf sizes. Machines are n1, n2 and so on, leaf after leaf."""
    paths = [
        (f"leaf{pod}-{leaf}", f"pod{pod}", "core")
        for pod, sizes in enumerate(pods)
        for leaf, size in enumerate(sizes)
        for _ in range(size)
    ]
    return Cluster(tuple(machine(f"n{number}", *path) for number, path in enumerate(paths, 1)))


def span(machines):
    """The tier, leaves and switches in all that machines of an even tree span, counted from their paths alone."""
    levels = [set(level) for level in zip(*(machine.switches for machine in machines), strict=True)]
    tier = next(tier for tier, level in enumerate(levels, 1) if len(level) == 1)
    return tier, len(levels[0]), sum(map(len, levels[:tier]))


def with_guids(name, *guids, **changes):
    ports = tuple(infiniband_port(f"mlx5_ib{rail}", guid=f"{guid:#018x}") for rail, guid in enumerate(guids))
    return machine(name, ports=ports, **changes)


def host_groups(cluster, tier=1):
    """The machines' names, in one set for each switch of a tier."""
    groups = {}
    for member in cluster.machines:
        groups.setdefault(member.switches[tier - 1], set()).add(member.name)
    return sorted(groups.values(), key=sorted)
