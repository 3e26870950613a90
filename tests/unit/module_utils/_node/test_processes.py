"""The processes are synthetic, and so is squeue. Real Slurm is in the acceptance tests."""

import os
import pwd
import shutil
import subprocess
from pathlib import Path

import pytest

from plugins.module_utils._node import schedulers
from plugins.module_utils._node.processes import describe_jobs, read_processes, running_jobs
from support.hardware import write_tree
from support.nodes import process_files

ME = pwd.getpwuid(os.getuid()).pw_name
ID = "ab" * 32
POD = "0f1e2d3c-4b5a-6978-8796-a5b4c3d2e1f0"
IN_POD = f"0::/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod{POD.replace('-', '_')}.slice/cri-{ID}"
IN_DOCKER = f"0::/system.slice/docker-{ID}.scope"
GPUS = ("/dev/nvidiactl", "/dev/nvidia0", "/dev/nvidia-uvm")
CONTEXT = "200000000-200200000 rw-s 200000000 00:05 812     /dev/nvidia-uvm\n"


def jobs(root, files):
    return [(job.kind, job.program) for job in running_jobs(read_processes(write_tree(root, files=files)), root)]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (process_files(9, "slurmstepd", cmdline="slurmstepd: [12.batch]"), [("slurm", "slurmstepd")]),
        (process_files(9, "slurmstepd", cmdline="/usr/sbin/slurmstepd\0infinity"), []),
        (process_files(9, "hydra_pmi_proxy") | process_files(10, "hydra_pmi_proxy"), [("mpi", "hydra_pmi_proxy")]),
        (process_files(9, "orted", state="Z"), []),
        (process_files(9, "slurmctld") | process_files(10, "vi) S 1 (mpirun") | {"proc/11/stat": ""}, []),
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


def said(root, *trees):
    for files in trees:
        write_tree(root, files=files)
    return describe_jobs(running_jobs(read_processes(root), root, ["rdmajob"]))


def program(root, pid, command, /, *, parent=7, holds=(), **more):
    words = command.split()
    files = process_files(pid, os.path.basename(words[0])[:15], parent, cmdline="\0".join(words))
    (root / f"proc/{pid}/fd").mkdir(parents=True)
    for number, device in enumerate(holds):
        os.symlink(device, root / f"proc/{pid}/fd/{number}")
    return files | {"dev/nvidiactl": ""} | {f"proc/{pid}/{name}": text for name, text in more.items()}


def slurmd(root, squeue, /, options="", aliases="hpc-7", **more):
    """Installed off the PATH. `squeue` is the body of that program."""
    for name, body in {"squeue": squeue, "scontrol": f"echo {aliases}"}.items():
        write_tree(root, files={f"opt/slurm/bin/{name}": f"#!/bin/sh\n{body}\n"})
        (root / "opt/slurm/bin" / name).chmod(0o755)
    return program(root, 5, f"slurmd {options}", **{"exe": Path("/opt/slurm/sbin/slurmd"), "root": Path("/")} | more)


def only_on(node):
    return f'case "$*" in *"--nodelist={node} "*) echo "12|ann|train" ;; esac'


@pytest.mark.parametrize(
    ("options", "aliases", "node"),
    [
        ("-D -s", "hpc-7", "hpc-7"),
        ("--systemd -b -N gpu-2", "hpc-7", "gpu-2"),
        ("-DNgpu-2", "", "gpu-2"),
        ("-Z --conf Feature=ND", "", "localhost"),
    ],
)
def test_an_allocation_counts_with_no_process_under_slurms_name_for_the_node(tmp_path, options, aliases, node):
    assert said(tmp_path, slurmd(tmp_path, only_on(node), options, aliases)) == "Slurm job 12 (train) of ann"


def test_slurm_is_asked_with_slurmds_settings_and_not_with_roots_filters(tmp_path, monkeypatch):
    monkeypatch.setenv("SQUEUE_PARTITION", "debug")
    squeue = 'echo "1|ann|$SLURM_CONF$SQUEUE_PARTITION$TOKEN"'
    files = slurmd(tmp_path, squeue, environ="TOKEN=x\0SLURM_CONF=/sched/a.conf\0")
    assert said(tmp_path, files) == "Slurm job 1 (/sched/a.conf) of ann"
    assert said(tmp_path, {"proc/5/cmdline": "slurmd\0-f\0/sched/b.conf"}) == "Slurm job 1 (/sched/b.conf) of ann"


@pytest.mark.parametrize("other", [{"exe": Path("/opt/slurm/sbin/su")}, {"root": Path("/opt")}])
def test_only_the_nodes_own_slurmd_says_which_programs_to_run(tmp_path, other):
    write_tree(tmp_path, files=slurmd(tmp_path, "true", environ="SLURM_CONF=/elsewhere", **other))
    assert schedulers.slurm_of(tmp_path / "proc/5", tmp_path) == schedulers.Slurm()


def test_our_own_allocation_is_no_job_but_a_users_of_that_name_is(tmp_path):
    step = process_files(9, "slurmstepd", cmdline="slurmstepd: [3.extern]")
    squeue = "echo '3|rdmajob|azure-rdma-validate'; echo '4|ann|azure-rdma-validate'"
    assert said(tmp_path, slurmd(tmp_path, squeue), step) == "Slurm job 4 (azure-rdma-validate) of ann"


def test_an_idle_node_is_idle_and_slurm_is_not_asked_where_no_slurmd_runs(tmp_path):
    files = slurmd(tmp_path, f"touch {tmp_path}/asked")
    assert said(tmp_path, process_files(6, "slurmctld")) == ""
    assert not (tmp_path / "asked").exists()
    assert said(tmp_path, files) == ""
    assert (tmp_path / "asked").exists()


@pytest.mark.parametrize(
    ("squeue", "why"),
    [("exec sleep 30", "did not end within 1 seconds"), ("echo Unable to contact >&2; exit 1", "Unable to contact")],
)
def test_a_node_whose_scheduler_does_not_answer_is_busy(tmp_path, monkeypatch, squeue, why):
    monkeypatch.setattr(schedulers, "ANSWER_SECONDS", 1)
    text = said(tmp_path, slurmd(tmp_path, squeue))
    assert "Slurm may have placed there, since it cannot be asked" in text
    assert why in text


def test_a_jobs_name_is_one_short_line(tmp_path):
    text = said(tmp_path, slurmd(tmp_path, rf"printf '8|ann|a|b\033[2J{'x' * 500}\nmore\n'"))
    assert text.startswith("Slurm job 8 (a|b [2Jxxx")
    assert len(text) < 100


def test_pbs_jobs_come_from_the_records_of_pbs_mom(tmp_path):
    """A record holds each attribute as its name and its value, both ended by a zero byte."""
    assert "cannot be read" in said(tmp_path, program(tmp_path, 5, "pbs_mom", cwd=Path("/mom_priv")))
    assert said(tmp_path, {"mom_priv/jobs/3.head.TK.RM/1": ""}) == ""
    record = b"\1\xff\0Job_Name\0wrf\0\0\7Job_Owner\0ann@login\0\0Variable_List\0TOKEN=s3cret\0"
    assert said(tmp_path, {"mom_priv/jobs/41.head.JB": record}) == "PBS job 41.head (wrf) of ann"


@pytest.mark.parametrize(
    ("command", "kind"),
    [
        ("/venv/bin/torchrun --nnodes 2", "torch"),
        ("pt_elastic", "torch"),
        ("python3 -u /venv/bin/torchrun --token s3cret", "torch"),
        ("python3.12 -W ignore -m torch.distributed.run train.py", "torch"),
        ("python3 -mdeepspeed.launcher.launch", "torch"),
        ("python3 -m pip install torchrun", None),
        ("vi torchrun", None),
        ("sge_shepherd", "sge"),
    ],
)
def test_a_launcher_counts_before_any_device_is_open(tmp_path, command, kind):
    found = running_jobs(read_processes(write_tree(tmp_path, files=program(tmp_path, 9, command))), tmp_path)
    assert [job.kind for job in found] == ([kind] if kind else [])
    assert "s3cret" not in repr(found)


def test_the_daemons_of_an_idle_gpu_node_are_no_work(tmp_path):
    idle = (
        "/usr/bin/nvidia-persistenced --verbose",
        "/usr/bin/nv-fabricmanager -c x.cfg",
        "nvidia-device-plugin",
        "python3 /opt/Moneo/exporters/nvidia_exporter.py",
        "nvidia-smi -l",
    )
    trees = [program(tmp_path, 10 + n, command, holds=GPUS) for n, command in enumerate(idle)]
    trees.append(program(tmp_path, 20, "/usr/bin/nv-hostengine -n", holds=GPUS, maps=CONTEXT))
    trees.append(program(tmp_path, 21, "/usr/bin/dcgm-exporter", holds=GPUS, maps=CONTEXT, cgroup=IN_DOCKER))
    assert said(tmp_path, *trees) == ""


@pytest.mark.parametrize(
    ("command", "more"),
    [
        ("python3 train.py", {"holds": GPUS}),
        ("python3 train.py", {"holds": ["/dev/kfd"]}),
        ("python3 serve.py", {"holds": GPUS, "parent": 1, "maps": CONTEXT}),
        ("python3 onnx_exporter.py", {"holds": GPUS, "maps": CONTEXT}),
    ],
)
def test_work_on_a_gpu_counts_even_as_a_service(tmp_path, command, more):
    assert said(tmp_path, program(tmp_path, 9, command, **more)) == f"python3 on a GPU of {ME}"


@pytest.mark.parametrize(
    "cgroup",
    [IN_DOCKER, f"12:cpu:/docker/{ID}", f"0::/user.slice/user-1000.slice/user.slice/libpod-{ID}.scope/container"],
)
def test_a_container_is_work_unless_it_is_an_agent_or_the_node_itself(tmp_path, cgroup):
    shell = program(tmp_path, 8, "bash", cgroup=cgroup)
    assert said(tmp_path, shell, program(tmp_path, 9, "/bin/node_exporter", parent=8, cgroup=cgroup)) == ""
    assert said(tmp_path, process_files(9, "wrf.exe", 8)) == f"container {ID[:12]} (wrf.exe) of {ME}"
    assert said(tmp_path, {"proc/self/cgroup": cgroup}) == ""


@pytest.mark.parametrize("cgroup", [IN_POD, f"4:memory:/kubepods/besteffort/pod{POD}/{ID}"])
@pytest.mark.parametrize(
    ("pod", "command", "more", "expected"),
    [
        ("research_trainer-0", "sleep infinity", {}, f"pod research/trainer-0 (sleep) of {ME}"),
        ("research_trainer-0", "pause", {}, ""),
        ("kube-system_kube-proxy-x", "kube-proxy", {}, ""),
        ("gpu-operator_dra-x", "gpu-kubelet-plugin", {"holds": GPUS}, ""),
        ("default_plugin-x", "nvidia-device-plugin", {"holds": GPUS}, ""),
        ("ray-system_worker-x", "python3 w.py", {"holds": GPUS, "maps": CONTEXT}, f"python3 on a GPU of {ME}"),
    ],
)
def test_a_pod_is_work_unless_it_serves_the_cluster(tmp_path, cgroup, pod, command, more, expected):
    sandbox = program(tmp_path, 8, "/pause", cgroup=cgroup) | {f"var/log/pods/{pod}_{POD}/main/0.log": ""}
    assert said(tmp_path, sandbox, program(tmp_path, 9, command, cgroup=cgroup, **more)) == expected


def test_an_apptainer_container_is_work(tmp_path):
    assert jobs(tmp_path, process_files(9, "starter", cmdline="Apptainer runtime parent")) == [("container", "starter")]
