"""The interface that both labs share."""

import json
import shlex
import subprocess
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lab.cache import cache_dir
from lab.controller import Controller
from lab.faults import Faults
from lab.mpi import MPI_ROOT, mpi_tree
from lab.playbook import PlaybookResult, controller_environment
from lab.state import Mount, Spec, bridge_port
from lab.system import Argv, LabError

Variables = Mapping[str, object]


class Lab(ABC):
    """Hosts behind a bridge, and a controller from which Ansible reaches them."""

    def __init__(self, controller: Controller) -> None:
        self._controller = controller
        self._spec = Spec.load(controller.folder)
        self.folder = controller.folder
        self.inventory = self.folder / "inventory.yml"
        self.output_dir = self.folder / "out"

    @property
    def hosts(self) -> list[str]:
        return list(self._spec.hosts)

    def address(self, host: str) -> str:
        return self._spec.address(host)

    def sh(
        self, host: str, command: str, user: str = "root", check: bool = True, timeout: float = 300
    ) -> subprocess.CompletedProcess[str]:
        """Run a bash command on a host, in a login session of `user`."""
        login = ["runuser", "--login", user, "--shell=/bin/bash", f"--session-command={command}"]
        return self._controller.run(self._on_host(host, login), check=check, timeout=timeout)

    def run(
        self,
        argv: Argv,
        *,
        check: bool = False,
        timeout: float = 900,
        env: Mapping[str, str] | None = None,
        **options: Any,
    ) -> subprocess.CompletedProcess[str]:
        """Run a command on the controller. Further options are `cwd`, `input` and `merge_output`."""
        return self._controller.run(argv, check=check, timeout=timeout, env=self._environment(env), **options)

    def popen(self, argv: Argv, *, env: Mapping[str, str] | None = None, **options: Any) -> subprocess.Popen[str]:
        """Start a command on the controller. Options are those of `subprocess.Popen`."""
        return self._controller.popen(argv, env=self._environment(env), **options)

    def playbook(
        self,
        name: str | Path,
        *args: str,
        extra_vars: Variables | None = None,
        inventory: Path | str | None = None,
        timeout: float = 900,
        env: Mapping[str, str] | None = None,
    ) -> PlaybookResult:
        """Run one of the collection's playbooks by its short name, or any other by its path."""
        playbook = f"hpcops.azure_rdma.{name}" if str(name).isidentifier() else name
        variables = {"azure_rdma_output_dir": self.output_dir, **(extra_vars or {})}
        argv = ["ansible-playbook", "-i", inventory or self.inventory, playbook, "-e", _to_json(variables), *args]
        plain = {"ANSIBLE_NOCOLOR": "1", "ANSIBLE_FORCE_COLOR": "0", **(env or {})}
        started = time.monotonic()
        done = self.run(argv, timeout=timeout, env=plain, merge_output=True)
        output_dir = Path(str(variables["azure_rdma_output_dir"]))
        return PlaybookResult(done.returncode, done.stdout, time.monotonic() - started, output_dir)

    def write_inventory(
        self,
        hosts: Iterable[str] | None = None,
        variables: Variables | None = None,
        host_vars: Mapping[str, Variables] | None = None,
        groups: Mapping[str, Iterable[str]] | None = None,
    ) -> Path:
        """Write a variant of the inventory to a new file. A variable set to None is left out."""
        members = self.hosts if hosts is None else list(hosts)

        def entries(names: Iterable[str]) -> dict[str, object]:
            return {name: _merged(self._connection(name), (host_vars or {}).get(name)) for name in names}

        content: dict[str, object] = {group: {"hosts": entries(names)} for group, names in (groups or {}).items()}
        shared = {**self._login(), **self._variables()}
        content["azure_rdma"] = {"hosts": entries(members)}
        # A parent group rather than `all`, whose variables would apply to localhost too.
        content["lab"] = {"children": dict.fromkeys(content), "vars": _merged(shared, variables)}
        with tempfile.NamedTemporaryFile(
            "w", dir=self.folder, prefix="inventory-", suffix=".yml", delete=False
        ) as file:
            file.write(_to_json(content, indent=2))
        return Path(file.name)

    def cut(self, a: str, b: str, keep_ssh: bool = False) -> None:
        """Drop the traffic between two hosts."""
        with self._changing_faults(a, b) as faults:
            faults.drop_between(bridge_port(a, "*"), bridge_port(b, "*"), keep_ssh=keep_ssh)

    def isolate(self, host: str, keep_ssh: bool = True, keep_ansible: bool = True) -> None:
        """Drop the traffic between a host and all others."""
        with self._changing_faults(host) as faults:
            faults.drop_between(bridge_port(host, "*"), keep_ssh=keep_ssh)
            if not keep_ansible:
                faults.unmanaged.append(host)
                self._hang_up(host)

    def loss(self, host: str, percent: float) -> None:
        """Drop at random a share of the packets between a host and the others, in both directions."""
        if not 0 <= percent < 100:
            raise LabError(f"loss is at least 0 and below 100 percent, not {percent}")
        with self._changing_faults(host) as faults:
            faults.loss_percent[host] = percent

    def heal(self) -> None:
        """Undo every fault and all shaping."""
        self._apply_faults(Faults())

    @abstractmethod
    def _on_host(self, host: str, argv: list[str]) -> Argv:
        """A controller command that runs `argv` as root on a host."""

    def _variables(self) -> dict[str, object]:
        return {
            "azure_rdma_mpi_source": cache_dir() / "wheels",
            "azure_rdma_mpi_env": {"I_MPI_WAIT_MODE": "1"},
            "azure_rdma_imds_url": "http://127.0.0.1:9",
        }

    def _login(self) -> dict[str, object]:
        return {
            "ansible_user": self._spec.login,
            "ansible_ssh_common_args": shlex.join(["-F", str(self.folder / "ssh_config")]),
            "ansible_python_interpreter": "/usr/bin/python3",
        }

    def _connection(self, host: str) -> dict[str, object]:
        return {"ansible_host": self.address(host)}

    def _environment(self, extra: Mapping[str, str] | None) -> dict[str, str]:
        return {**controller_environment(self.folder, self.inventory), **(extra or {})}

    def _host_folder(self, host: str) -> Path:
        self._spec.check(host)
        return self.folder / "hosts" / host

    def _hang_up(self, host: str) -> None:
        """Close Ansible's persistent connections, which would otherwise take a minute to notice a lost host."""
        for socket in (self.folder / "sockets").glob(f"{self.address(host)}-*"):
            self._controller.run(["ssh", "-F", "none", "-S", socket, "-O", "exit", self.address(host)], check=False)

    @contextmanager
    def _changing_faults(self, *hosts: str) -> Iterator[Faults]:
        self._spec.check(*hosts)
        faults = Faults.load(self.folder)
        yield faults
        self._apply_faults(faults)

    def _apply_faults(self, faults: Faults) -> None:
        if faults.bridge_rules() != Faults.load(self.folder).bridge_rules():
            self._controller.run(["nft", "-f", "-"], input=faults.bridge_rules())
        faults.save(self.folder)


def plan_mounts(mounts: Mapping[str, Path | str] | None, *, mpi: bool) -> list[Mount]:
    planned = [Mount(str(mpi_tree()), MPI_ROOT, read_only=True)] if mpi else []
    return planned + [Mount(str(Path(source).resolve()), str(target)) for target, source in (mounts or {}).items()]


def _merged(defaults: Variables, overrides: Variables | None) -> dict[str, object]:
    return {name: value for name, value in {**defaults, **(overrides or {})}.items() if value is not None}


def _to_json(value: object, indent: int | None = None) -> str:
    """JSON is also YAML, and needs no library."""
    return json.dumps(value, indent=indent, default=str)
