# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: mpi_benchmark
short_description: Run the Intel MPI Benchmarks over the cluster and give a verdict
description:
  - Launches the benchmarks as the job account from the host that the task runs on, judges them, and writes
    C(report.json), C(report.html), C(junit.xml), C(exclude.txt) and C(logs/) on the controller.
  - Fails unless the verdict is V(pass). It changes nothing on the nodes.
  - It is set by the same C(azure_rdma_*) variables as the role C(hpcops.azure_rdma.mpi_benchmark), and belongs in a
    C(run_once) task after the role C(hpcops.azure_rdma.azure_rdma), which observes the nodes.
  - The role of the same name also changes launcher when it must, finds partners under C(--limit), and keeps the
    standings on the nodes, for C(rdma-run) and Slurm.
  - A head node can launch if it has the job account and the MPI. Where the host cannot, the verdict is V(fail).
author: The hpcops.azure_rdma contributors (@hpcops)
options:
  earlier:
    description: The result of the call before, if that gave RV(next_launcher). Delegate this call to that host.
    type: dict
attributes:
  action:
    description: Has an action plugin, which does the work.
    support: full
  check_mode:
    description: Launches nothing and gives no verdict.
    support: partial
  diff_mode:
    description: Changes nothing, so there is no diff.
    support: none
"""

EXAMPLES = r"""
- name: Observe the nodes
  ansible.builtin.import_role:
    name: hpcops.azure_rdma.azure_rdma

- name: Benchmark every pair, and go on whatever the verdict
  hpcops.azure_rdma.mpi_benchmark:
  vars:
    azure_rdma_validate_depth: all_pairs
  register: validation
  failed_when: false
  run_once: true
  become: true
"""

RETURN = r"""
verdict:
  description: V(pass), V(fail) or V(inconclusive).
  returned: when a report was written
  type: str
report:
  description: The path of C(report.json) on the controller.
  returned: when a report was written
  type: str
page:
  description: The path of C(report.html) on the controller.
  returned: when a report was written
  type: str
next_launcher:
  description: The host to launch from instead.
  returned: when this host cannot launch, or may itself be at fault
  type: str
"""
