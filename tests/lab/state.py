"""A running lab's description. It is kept on disk so that other processes can attach."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from lab.system import LabError

MAX_HOSTS = 240
STATE_VARIABLE = "AZURE_RDMA_LAB"


def network(index: int) -> str:
    """The first three octets of a network: 0 is management, the others are fabric rails."""
    return f"10.77.{index}"


CONTROLLER_ADDRESS = f"{network(0)}.254"


def bridge_port(host: str, index: int | str = 0) -> str:
    return f"{host}e{index}"


def host_names(count: int) -> list[str]:
    if not 1 <= count <= MAX_HOSTS:
        raise LabError(f"a lab has 1 to {MAX_HOSTS} hosts, not {count}")
    return [f"n{number:02}" for number in range(1, count + 1)]


@dataclass(frozen=True)
class Mount:
    source: str
    target: str
    read_only: bool = False


@dataclass(frozen=True)
class Spec:
    kind: str
    hosts: list[str]
    image: str
    login: str
    mounts: list[Mount] = field(default_factory=list)
    shared_home: bool = False
    rails: int = 0

    def __post_init__(self) -> None:
        if self.login not in {"root", "admin"}:
            raise LabError(f"login is root or admin, not {self.login!r}")
        for mount in self.mounts:
            if not mount.target.startswith("/") or not Path(mount.source).exists():
                raise LabError(f"cannot mount {mount.source} at {mount.target}: give {{node path: machine path}}")

    def address(self, host: str, index: int = 0) -> str:
        return f"{network(index)}.{self._octet(host)}"

    def mac(self, host: str, index: int = 0) -> str:
        return f"02:77:00:00:{index:02x}:{self._octet(host):02x}"

    def check(self, *hosts: str) -> None:
        for host in hosts:
            if host not in self.hosts:
                raise LabError(f"no host {host!r} in this lab")

    def save(self, folder: Path) -> None:
        (folder / "spec.json").write_text(json.dumps(asdict(self)))

    @classmethod
    def load(cls, folder: Path) -> "Spec":
        data = json.loads((folder / "spec.json").read_text())
        return cls(**{**data, "mounts": [Mount(**mount) for mount in data["mounts"]]})

    def _octet(self, host: str) -> int:
        self.check(host)
        return 11 + self.hosts.index(host)
