import os
import shutil
import subprocess

import pytest

from plugins.module_utils._node.processes import read_processes, running_jobs
from support.hardware import write_tree
from support.nodes import process_files


def jobs(root, files):
    return [(job.kind, job.program) for job in running_jobs(read_processes(write_tree(root, files=files)), root)]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (process_files(9, "slurmstepd", cmdline="slurmstepd: [12.batch]"), [("slurm", "slurmstepd")]),
        (process_files(9, "slurmstepd", cmdline="/usr/sbin/slurmstepd\0infinity"), []),
        (process_files(9, "hydra_pmi_proxy") | process_files(10, "hydra_pmi_proxy"), [("mpi", "hydra_pmi_proxy")]),
        (process_files(9, "orted", state="Z"), []),
        (process_files(9, "slurmd") | process_files(10, "vi) S 1 (mpirun") | {"proc/11/stat": ""}, []),
    ],
)
def test_which_processes_are_jobs(tmp_path, files, expected):
    assert jobs(tmp_path, files) == expected


def test_a_program_that_holds_an_adapter_is_a_job_unless_it_is_a_daemon(tmp_path):
    write_tree(tmp_path, files=process_files(8, "ibacm") | process_files(9, "python3", parent=7))
    for pid in (8, 9):
        (tmp_path / f"proc/{pid}/fd").mkdir()
        os.symlink("/dev/infiniband/uverbs0", tmp_path / f"proc/{pid}/fd/5")
    found = jobs(tmp_path, {"dev/infiniband/uverbs0": ""})
    assert ("verbs", "python3") in found
    # The files belong to whoever runs the test, and only system accounts run daemons.
    assert (("verbs", "ibacm") in found) == (os.getuid() >= 1000)


def test_a_real_process_is_seen(tmp_path):
    with subprocess.Popen([shutil.copy(shutil.which("cat"), tmp_path / "mpispawn")], stdin=subprocess.PIPE) as process:
        own = [one for one in read_processes() if one.folder.name == str(process.pid)]
        assert [(job.kind, job.program) for job in running_jobs(own)] == [("mpi", "mpispawn")]
