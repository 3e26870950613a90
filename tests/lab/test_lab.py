"""The labs' own promises. These start light hosts, so they need root."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from lab import Lab, LabError, light_hosts
from lab.system import HERE, LOCK_SECONDS, wait_for

PORT = 7000
LISTEN = f"setsid --fork python3 -m http.server {PORT} --directory /etc >/dev/null 2>&1"
CLI = [sys.executable, "-m", "lab", "run", "light", "--hosts", "2", "--"]
CLI_ENVIRONMENT = {**os.environ, "PYTHONPATH": str(HERE.parent)}


def reaches(lab: Lab, source: str, target: str, port: int = PORT) -> bool:
    connect = f"timeout 1 bash -c 'exec 3<>/dev/tcp/{lab.address(target)}/{port}'"
    return lab.sh(source, connect, check=False).returncode == 0


def listen(lab: Lab, host: str) -> None:
    lab.sh(host, LISTEN)
    wait_for(lambda: reaches(lab, host, host), f"a server on {host}", 30)


def ansible_reaches(lab: Lab, host: str) -> bool:
    return lab.run(["ansible", host, "--timeout=2", "-m", "ansible.builtin.ping"]).returncode == 0


def processes_in(namespaces: set[str]) -> list[Path]:
    return [link for link in Path("/proc").glob("[0-9]*/ns/net") if Path(os.path.realpath(link)).name in namespaces]


def test_there_is_no_route_out() -> None:
    with light_hosts(2) as lab:
        links = lab.run(["ip", "-brief", "link"], check=True).stdout.splitlines()
        assert {line.split()[0].partition("@")[0] for line in links} == {"lo", "br0", "n01e0", "n02e0"}
        routes = lab.run(["ip", "route"], check=True).stdout.splitlines()
        assert [route.split()[0] for route in routes] == ["10.77.0.0/24"]
        assert lab.run(["cat", "/proc/sys/net/ipv4/ip_forward"]).stdout == "0\n"
        assert lab.sh("n01", "ls /sys/class/net").stdout.split() == ["eth0", "lo"]
        assert lab.sh("n01", "getent hosts n02", check=False, timeout=3).returncode == 2


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_nothing_outlives_the_owner(number: signal.Signals) -> None:
    script = (
        "import lab, os, time; it = lab.attach()\n"
        "theirs = [it.sh(host, 'readlink /proc/1/ns/net').stdout.strip() for host in it.hosts]\n"
        "print(it.folder, os.readlink('/proc/self/ns/net'), *theirs, flush=True); time.sleep(600)"
    )
    argv = [*CLI, sys.executable, "-c", script]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True, env=CLI_ENVIRONMENT) as owner:
        try:
            assert owner.stdout
            folder, *namespaces = owner.stdout.readline().split()
            # Held open, so that the next lab cannot be given the same numbers.
            held = [link.open() for link in processes_in(set(namespaces))]
            assert len(held) > len(namespaces)
        finally:
            owner.send_signal(number)
    wait_for(lambda: not processes_in(set(namespaces)), "the lab's processes to end", 30)
    wait_for(lambda: not Path(folder).exists(), "the lab's folder to go", 30)
    for file in held:
        file.close()


def test_the_command_line_returns_the_commands_status() -> None:
    done = subprocess.run([*CLI, "sh", "-c", "exit 7"], env=CLI_ENVIRONMENT, timeout=LOCK_SECONDS, check=False)
    assert done.returncode == 7


def test_a_cut_cuts_one_pair_and_spares_ansible() -> None:
    with light_hosts(3) as lab:
        listen(lab, "n02")
        lab.cut("n01", "n02", keep_ssh=True)
        assert not reaches(lab, "n01", "n02")
        assert reaches(lab, "n01", "n02", 22)
        assert reaches(lab, "n03", "n02")

        lab.cut("n01", "n02")
        lab.stop_sshd("n03")
        assert not reaches(lab, "n02", "n01", 22)
        assert not reaches(lab, "n02", "n03", 22)
        assert ansible_reaches(lab, "all")

        lab.isolate("n01", keep_ansible=False)
        lab.stop_sshd("n03", keep_ansible=False)
        assert not ansible_reaches(lab, "n01")
        assert not ansible_reaches(lab, "n03")

        lab.heal()
        assert reaches(lab, "n01", "n02")
        assert ansible_reaches(lab, "all")


def test_a_replaced_host_is_a_new_machine() -> None:
    identity = "cat /etc/machine-id /etc/ssh/ssh_host_ed25519_key.pub"
    with light_hosts(1, login="admin") as lab:
        assert ansible_reaches(lab, "n01")
        before = lab.sh("n01", f"touch /root/mark; {identity}").stdout.splitlines()
        lab.replace("n01")
        after = lab.sh("n01", f"test ! -e /root/mark && {identity}").stdout.splitlines()
        assert not set(before) & set(after)
        assert ansible_reaches(lab, "n01")


def test_a_playbook_reports_changes_and_its_output(tmp_path: Path) -> None:
    playbook = tmp_path / "play.yml"
    playbook.write_text("""
- hosts: azure_rdma
  gather_facts: false
  tasks:
    - ansible.builtin.apt: {name: libhwloc15, update_cache: true}
    - ansible.builtin.copy: {content: '{"rack": {{ rack }}}', dest: "{{ azure_rdma_output_dir }}/report.json"}
      delegate_to: localhost
""")
    with light_hosts(2) as lab:
        lab.output_dir.mkdir()
        inventory = lab.write_inventory(["n02"], host_vars={"n02": {"rack": 7}}, groups={"spare": ["n01"]})
        result = lab.playbook(playbook, inventory=inventory)
        assert result.returncode == 0, result.output
        assert result.changed == {"n02": 2}
        assert result.report() == {"rack": 7}


def test_a_command_past_its_deadline_is_ended() -> None:
    with light_hosts(1) as lab:
        with pytest.raises(LabError, match="did not end within 1 s"):
            lab.sh("n01", "sleep 613; true", user="admin", timeout=1)
        wait_for(lambda: "sleep 613" not in lab.sh("n01", "ps -o args -u admin; true").stdout, "it to end", 10)


def test_hosts_of_another_release_can_install_from_the_local_repository() -> None:
    with light_hosts(1, release="trixie") as lab:
        assert lab.sh("n01", ". /etc/os-release; echo $VERSION_ID").stdout == "13\n"
        lab.sh("n01", "apt-get install --yes libucx0 librdmacm1 && ldconfig -p | grep -q libucp.so.0")


def test_an_unknown_release_is_refused() -> None:
    with pytest.raises(LabError, match="release is bookworm or trixie, not 'trixy'"), light_hosts(1, release="trixy"):
        pass
