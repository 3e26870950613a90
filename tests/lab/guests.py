"""RDMA guests: QEMU machines with the distribution's kernel, on which Soft-RoCE gives real verbs."""

import platform
import shlex
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TypeVar

from lab import identity, qemu
from lab.base import Lab, plan_mounts
from lab.controller import PROGRAMS, start_controller
from lab.guest_image import guest_image
from lab.mpi import MPI_LIBRARIES
from lab.state import CONTROLLER_ADDRESS, Spec, bridge_port, host_names
from lab.system import Argv, LabError, require, say, wait_for, write_file
from lab.tree import choose_release
from lab.units import enable

GUEST_PROGRAMS = {**PROGRAMS, "qemu-system-x86_64": "qemu-system-x86", "mke2fs": "e2fsprogs"}
BOOT_SECONDS = 600
MAX_RAILS = 4
NETWORK_UNIT = """\
[Unit]
Description=Lab addresses
Wants=network.target
Before=network.target network-online.target

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=ip -batch /etc/lab-network
"""

Guests = TypeVar("Guests", bound="GuestLab")


class GuestLab(Lab):
    KIND = "rdma"

    @property
    def accelerator(self) -> str:
        """`kvm`, or `tcg` for software emulation."""
        return (self.folder / "accelerator").read_text()

    def fabric_address(self, host: str, rail: int = 0) -> str:
        return self._spec.address(host, self._network_of(rail))

    def cut_fabric(self, host: str, rail: int = 0) -> None:
        """Drop a guest's traffic on one rail. Its link stays up, as when the fault is further along the path."""
        with self._changing_faults(host) as faults:
            faults.drop_between(bridge_port(host, self._network_of(rail)))

    def reboot(self, host: str) -> None:
        """Restart a guest, and wait until it is up."""
        ask = self._on_host(host, ["cat", "/proc/sys/kernel/random/boot_id"])
        old = self._controller.run(ask).stdout
        self._hang_up(host)
        self._controller.run(self._on_host(host, ["systemctl", "reboot"]), check=False)

        def restarted() -> bool:
            return self._controller.run(ask, check=False).stdout not in {"", old}

        wait_for(restarted, f"{host} to restart", BOOT_SECONDS, interval=2)
        self._await_login(host)

    def console(self, host: str) -> str:
        """What the guest and its QEMU have printed so far."""
        return (self._host_folder(host) / "log").read_text(errors="replace")

    def _start(self, cpus: Sequence[str], memory_mb: int) -> None:
        identity.write_client(self.folder)
        (self.folder / "accelerator").write_text(qemu.choose_accelerator(self._controller, Path(self._spec.image)))
        say(f"booting {len(self.hosts)} guests under {self.accelerator}")
        for host, cpu in zip(self.hosts, cpus, strict=True):
            self._boot(host, cpu, memory_mb)
        for host in self.hosts:
            self._await_login(host)
        self.write_inventory().rename(self.inventory)

    def _boot(self, host: str, cpu: str, memory_mb: int) -> None:
        seed = identity.write_seed(self.folder, self._spec, host)
        self._seed(seed, host)
        for index in range(self._spec.rails + 1):
            tap = bridge_port(host, index)
            batch = f"tuntap add {tap} mode tap\nlink set {tap} master br{index} up\n"
            self._controller.run(["ip", "-batch", "-"], input=batch)
        argv = qemu.guest_command(self._spec, host, seed, accelerator=self.accelerator, cpu=cpu, memory_mb=memory_mb)
        self._controller.daemon([*argv, *self._firmware(host)], self._host_folder(host))

    def _firmware(self, host: str) -> list[str]:
        """QEMU's options for what the guest reads from DMI."""
        return ["-uuid", self._firmware_id(host)]

    def _firmware_id(self, host: str) -> str:
        return str(uuid.uuid5(uuid.NAMESPACE_URL, self._host_folder(host).as_uri()))

    def _seed(self, seed: Path, host: str) -> None:
        self._seed_network(seed, host)
        write_file(seed / "etc/fstab", self._fstab())

    def _seed_network(self, seed: Path, host: str) -> None:
        lines = []
        for index in range(self._spec.rails + 1):
            lines += [f"address add {self._spec.address(host, index)}/24 dev eth{index}", f"link set eth{index} up"]
        write_file(seed / "etc/lab-network", "\n".join([*lines, f"route add default via {CONTROLLER_ADDRESS}", ""]))
        enable(seed, "lab-network.service", NETWORK_UNIT)

    def _fstab(self) -> str:
        lines = ["/dev/vda / ext4 defaults 0 0\n"]
        for index, mount in enumerate(self._spec.mounts):
            target = mount.target.replace(" ", r"\040")
            access = "ro,cache=loose" if mount.read_only else "rw,cache=mmap"
            lines.append(f"{qemu.mount_tag(index)} {target} 9p trans=virtio,msize=512000,{access} 0 0\n")
        return "".join(lines)

    def _await_login(self, host: str) -> None:
        def booted() -> bool:
            if self._controller.has_ended(self._host_folder(host)):
                raise LabError("QEMU ended")
            # Logins other than root's are refused until the boot is over.
            ready = self._on_host(host, ["systemctl", "is-active", "multi-user.target"])
            return self._controller.run(ready, check=False).returncode == 0

        try:
            wait_for(booted, "a login", BOOT_SECONDS, interval=0.5)
        except LabError as error:
            raise LabError(f"{host} did not boot: {error}\n{self.console(host)[-4000:]}") from None

    def _network_of(self, rail: int) -> int:
        if not 0 <= rail < self._spec.rails:
            raise LabError(f"no rail {rail}: this lab has {self._spec.rails}, numbered from 0")
        return rail + 1

    def _on_host(self, host: str, argv: list[str]) -> Argv:
        # A connection of its own each time, so that a command sees the limits of a new login.
        ssh = ["ssh", "-F", str(self.folder / "ssh_config"), "-o", "ConnectTimeout=60"]
        return [*ssh, f"root@{self.address(host)}", shlex.join(argv)]

    def _variables(self) -> dict[str, object]:
        # Ansible's 10 s is too short for an emulated guest on a busy machine.
        return {"ansible_timeout": 60, **super()._variables(), **self._fabric_variables()}

    def _fabric_variables(self) -> dict[str, object]:
        return {
            "azure_rdma_fabric": "soft_roce",
            "azure_rdma_soft_roce_netdevs": [f"eth{rail + 1}" for rail in range(self._spec.rails)],
        }


def rdma_guests(
    count: int = 2,
    *,
    release: str | None = None,
    rails: int = 1,
    cpus: Sequence[str] | None = None,
    memory_mb: int = 2048,
    login: str = "root",
    mpi: bool = False,
    packages: Iterable[str] = (),
    mounts: Mapping[str, Path | str] | None = None,
) -> AbstractContextManager[GuestLab]:
    """Boot `count` fresh guests, named n01, n02 and so on."""
    return start_guests(
        GuestLab,
        count,
        release=release,
        rails=rails,
        cpus=cpus,
        memory_mb=memory_mb,
        login=login,
        mpi=mpi,
        packages=packages,
        mounts=mounts,
    )


@contextmanager
def start_guests(
    kind: type[Guests],
    count: int,
    *,
    release: str | None,
    rails: int,
    cpus: Sequence[str] | None,
    memory_mb: int,
    login: str,
    mpi: bool,
    packages: Iterable[str],
    mounts: Mapping[str, Path | str] | None,
) -> Iterator[Guests]:
    require(GUEST_PROGRAMS)
    hosts = host_names(count)
    if platform.machine() != "x86_64":
        raise LabError("the RDMA guests need an x86-64 machine")
    if not 1 <= rails <= MAX_RAILS:
        raise LabError(f"guests have 1 to {MAX_RAILS} rails, not {rails}")
    if cpus is not None and len(cpus) != count:
        raise LabError(f"cpus needs one model for each of the {count} guests")
    if not all(Path(source).is_dir() for source in (mounts or {}).values()):
        raise LabError("guests can mount only folders that exist")
    image = guest_image(choose_release(release), [*packages, *(MPI_LIBRARIES if mpi else ())])
    spec = Spec(kind.KIND, hosts, str(image), login, plan_mounts(mounts, mpi=mpi), rails=rails)
    with start_controller(networks=rails + 1) as controller:
        spec.save(controller.folder)
        lab = kind(controller)
        lab._start(cpus or [qemu.DEFAULT_CPU] * count, memory_mb)
        yield lab
