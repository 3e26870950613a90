"""`site` without validation, beside a playbook that reaches the same state with one built-in task for each resource.

Both start from fresh light hosts that have MPI already, under the same Ansible settings with pipelining on.
"""

import base64
import io
import sys
import tarfile
from pathlib import Path

from lab import light_hosts

BASELINE = Path(__file__).with_name("task_per_resource.yml")
SET_UP = ("--skip-tags", "validate")
FOLDERS = "/etc/azure-rdma /etc/profile.d/azure-rdma.sh /usr/local/bin /var/lib/azure-rdma /home/rdmajob/.ssh"
MADE_BY_TASKS = ("/var/lib", "/home", "/etc/azure-rdma/known_hosts")


def files(lab):
    return sorted(lab.sh("n01", f"find {FOLDERS} -type f").stdout.split())


def seconds(lab, *arguments, **options):
    """A first run, and one that changes nothing."""
    first, again = [lab.playbook(*arguments, **options) for _ in range(2)]
    assert first.returncode == again.returncode == 0, first.output + again.output
    assert not any(again.changed.values()), again.output
    lab.sh("n01", f"ssh -o BatchMode=yes {lab.hosts[-1]} true", user="rdmajob")
    return first.seconds, again.seconds


def compare(count):
    with light_hosts(count, mpi=True) as lab:
        ours, our_files = seconds(lab, "site", *SET_UP), files(lab)
        calls = lab.playbook("site", *SET_UP, "-vvv").output.count("Using module file") / count
        plain = [path for path in our_files if not path.startswith(MADE_BY_TASKS)]
        packed = base64.b64decode(lab.sh("n01", f"tar -c {' '.join(plain)} | base64").stdout)
        with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
            archive.extractall(lab.folder / "ready", filter="data")
        for host in lab.hosts:
            lab.replace(host)
        theirs = seconds(lab, BASELINE, extra_vars={"ready_made": lab.folder / "ready", "plain_files": plain})
        assert files(lab) == our_files
    print(f"{count} hosts, {calls:g} module calls a host when nothing changes")
    for what, site, baseline in zip(("first run", "no change"), ours, theirs, strict=True):
        print(f"  {what}: site {site:.1f} s, baseline {baseline:.1f} s: {baseline / site:.1f} times as fast")


if __name__ == "__main__":
    for count in sys.argv[1:] or (16,):
        compare(int(count))
