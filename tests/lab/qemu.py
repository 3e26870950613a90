"""QEMU's command line, and the choice between KVM and emulation."""

import os
from contextlib import suppress
from pathlib import Path

from lab.controller import Controller
from lab.state import Spec, bridge_port
from lab.system import LabError, say

ACCEL_VARIABLE = "AZURE_RDMA_LAB_ACCEL"
KERNEL_ARGUMENTS = "console=ttyS0 quiet panic=-1 mitigations=off net.ifnames=0 cryptomgr.notests"
# Intel MPI dies on QEMU's default model.
DEFAULT_CPU = "max"
PROBE_SECONDS = 15


def choose_accelerator(controller: Controller, image: Path) -> str:
    """KVM only if Linux boots under it: nested virtualisation can offer /dev/kvm and still not run a guest."""
    if wanted := os.environ.get(ACCEL_VARIABLE):
        if wanted not in {"kvm", "tcg"}:
            raise LabError(f"{ACCEL_VARIABLE} is kvm or tcg, not {wanted!r}")
        return wanted
    # Without these flags /dev/kvm is paravirtual, and interprets an ordinary kernel more slowly than QEMU does.
    hardware = {"vmx", "svm"} & set(Path("/proc/cpuinfo").read_text().split())
    if not hardware or not os.access("/dev/kvm", os.R_OK | os.W_OK):
        return "tcg"
    probe = [*_machine(image, "kvm", DEFAULT_CPU, 512, "lab_probe=1"), "-no-reboot"]
    with suppress(LabError):
        if "lab-probe-passed" in controller.run(probe, timeout=PROBE_SECONDS).stdout:
            return "kvm"
    say(f"Linux does not boot under KVM here; set {ACCEL_VARIABLE}=tcg to skip this check")
    return "tcg"


def guest_command(spec: Spec, host: str, seed: Path, *, accelerator: str, cpu: str, memory_mb: int) -> list[str]:
    image = Path(spec.image)
    argv = _machine(image, accelerator, cpu, memory_mb)
    # The snapshot is an unlinked file: it lasts through reboots and goes with the process.
    argv += ["-drive", f"file={_escaped(image / 'disk')},format=raw,if=virtio,snapshot=on,cache=unsafe"]
    argv += ["-device", "virtio-rng-pci", "-name", host]
    for index in range(spec.rails + 1):
        argv += ["-netdev", f"tap,id=net{index},ifname={bridge_port(host, index)},script=no,downscript=no"]
        argv += ["-device", f"virtio-net-pci,netdev=net{index},mac={spec.mac(host, index)},romfile="]
    argv += _share("seed", seed, read_only=True)
    for index, mount in enumerate(spec.mounts):
        argv += _share(mount_tag(index), Path(mount.source), read_only=mount.read_only)
    return argv


def mount_tag(index: int) -> str:
    return f"share{index}"


def _machine(image: Path, accelerator: str, cpu: str, memory_mb: int, arguments: str = "") -> list[str]:
    return [
        *("qemu-system-x86_64", "-nodefaults", "-no-user-config", "-display", "none", "-serial", "stdio"),
        *("-machine", "q35", "-accel", accelerator, "-cpu", cpu, "-m", str(memory_mb)),
        # With room for only one CPU, a busy network card stops for good, probably as QEMU 7 omits memory barriers.
        *("-smp", "1,maxcpus=2"),
        *("-kernel", str(image / "vmlinuz"), "-initrd", str(image / "initrd")),
        *("-append", f"{KERNEL_ARGUMENTS} {arguments}".strip()),
    ]


def _share(tag: str, folder: Path, *, read_only: bool) -> list[str]:
    options = f"security_model=passthrough,multidevs=remap,readonly={'on' if read_only else 'off'}"
    return ["-virtfs", f"local,path={_escaped(folder)},mount_tag={tag},{options}"]


def _escaped(path: Path) -> str:
    return str(path).replace(",", ",,")
