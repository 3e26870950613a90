"""What rdma-run adds to a launch and to bandwidth, beside bare mpiexec with the same settings, on light hosts.

    PYTHONPATH=.:tests python tests/benchmarks/rdma_run.py [--nodes 2 32] [--rounds 9]

The two take turns, so that both meet the same load. Figures are medians.
"""

import argparse
import re
import statistics

from lab import light_hosts
from support.jobs import USER, deploy

START_UP = "IMB-MPI1 Barrier -iter 1 -npmin {nodes}"
BANDWIDTH = "IMB-MPI1 PingPong -msglog 22:22 -iter 200,1000 -iter_policy off"


def launchers(lab, nodes):
    """Both get the collection's environment from the login."""
    hosts = ",".join(lab.hosts[:nodes])
    return {"mpiexec": f"mpiexec -hosts {hosts} -ppn 1 -n {nodes}", "rdma-run": f"rdma-run --hosts {hosts} --"}


def in_turns(lab, nodes, program, rounds, read):
    figures = {name: [] for name in launchers(lab, nodes)}
    for turn in range(rounds):
        for name, launcher in sorted(launchers(lab, nodes).items(), reverse=bool(turn % 2)):
            figures[name].append(read(lab.sh("n01", f"TIMEFORMAT=%R; time {launcher} {program}", user=USER)))
    return figures


def seconds(done):
    assert "All processes entering MPI_Finalize" in done.stdout, done.stdout
    return float(done.stderr.split()[-1])


def megabytes_per_second(done):
    return float(re.search(r"^ +4194304 +\d+ +\S+ +(\S+)$", done.stdout, re.MULTILINE)[1])


def report(title, figures, digits):
    bare, ours = (statistics.median(figures[name]) for name in ("mpiexec", "rdma-run"))
    shown = (
        f"{name} {statistics.median(each):.{digits}f} ({min(each):.{digits}f} to {max(each):.{digits}f})"
        for name, each in figures.items()
    )
    print(f"{title}: {', '.join(shown)}; difference {ours - bare:+.{digits}f}, ratio {ours / bare:.2f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--nodes", type=int, nargs="+", default=[2, 32])
    parser.add_argument("--rounds", type=int, default=9, help="for two nodes; larger launches get a third of them")
    options = parser.parse_args()
    with light_hosts(max(options.nodes), mpi=True) as lab:
        deploy(lab)
        for nodes in options.nodes:
            rounds = options.rounds if nodes == 2 else max(1, options.rounds // 3)
            report(f"Seconds, {nodes} nodes", in_turns(lab, nodes, START_UP.format(nodes=nodes), rounds, seconds), 2)
        report("MB/s at 4 MiB, 2 nodes", in_turns(lab, 2, BANDWIDTH, options.rounds, megabytes_per_second), 0)


if __name__ == "__main__":
    main()
