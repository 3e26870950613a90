"""The RDMA modules that an installed kernel has, and what may keep them from loading."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from pathlib import Path

from .sysfs import children, value

_MODULES = "mlx(?:[45]_(?:core|ib)|_compat)|ib_(?:core|uverbs|umad|ipoib|cm)|rdma_(?:cm|ucm|rxe)|nvidia[-_]peermem"
_MODULE_FILE = re.compile(rf"/({_MODULES})\.ko[.a-z]*(?::|$)", re.MULTILINE)
_BLOCKED = re.compile(rf"^[ \t]*(?:blacklist\s+({_MODULES})\s*$|install\s+({_MODULES})\s+\S*/(?:true|false)\b)", re.M)
_LOAD_ERRORS = re.compile(rf"\b({_MODULES}|hv_network_direct): ((?:disagrees about version of|Unknown) symbol \w+)")
_DKMS_CERTIFICATES = ("var/lib/dkms/mok.pub", "var/lib/shim-signed/mok/MOK.der")


@dataclass(frozen=True)
class Kernel:
    release: str = ""
    # Where each RDMA module comes from: inbox, builtin or vendor. None if the kernel has no module index.
    modules: dict[str, str] | None = None
    headers: bool = False
    # Its headers have the changed DPLL interface of EL 9.8. Left out of the text that tells one reboot from another.
    new_dpll: bool = field(default=False, repr=False)

    @property
    def vendor(self) -> bool:
        return self.origin("ib_core") == "vendor"

    def origin(self, module: str) -> str:
        return (self.modules or {}).get(module, "")

    def lacks(self, modules: tuple[str, ...]) -> list[str]:
        return [module for module in modules if not self.origin(module)]


@dataclass(frozen=True)
class Loading:
    """What stands between a module's file and the running kernel."""

    secure_boot: bool = False
    # Only signed modules load, through Secure Boot or the kernel's own setting.
    signed_only: bool = False
    # The firmware trusts the key with which DKMS signs.
    dkms_key_trusted: bool = False
    # kernel.modules_disabled is set, which only a reboot undoes.
    locked: bool = False
    # The file that blocks each blocked module.
    blocked: dict[str, str] = field(default_factory=dict)
    # The kernel's complaint about each module that it turned down and that is still not loaded.
    errors: dict[str, str] = field(default_factory=dict)


def read_kernel(root: Path, release: str) -> Kernel:
    folder = root / "lib/modules" / release
    headers = (folder / "build/Makefile").exists()
    new_dpll = headers and "struct dpll_ffo_param *" in value(folder / "build/include/linux/dpll.h")
    if not (folder / "modules.dep").exists():
        return Kernel(release, None, headers, new_dpll)
    index = value(folder / "modules.dep")
    modules = {}
    for found in _MODULE_FILE.finditer(index):
        if found.group().endswith(":"):
            path = index[index.rfind("\n", 0, found.start()) + 1 : found.end()]
            modules[found.group(1).replace("-", "_")] = "inbox" if path.startswith("kernel/") else "vendor"
    modules.update(dict.fromkeys(_MODULE_FILE.findall(value(folder / "modules.builtin")), "builtin"))
    return Kernel(release, modules, headers, new_dpll)


def read_loading(root: Path, kernel_log: str) -> Loading:
    secure_boot = any(state.endswith(b"\1") for state in _firmware(root, "efivars/SecureBoot-*"))
    signed_only = secure_boot or value(root / "sys/module/module/parameters/sig_enforce") == "Y"
    return Loading(
        secure_boot=secure_boot,
        signed_only=signed_only,
        dkms_key_trusted=signed_only and _dkms_key_trusted(root),
        locked=value(root / "proc/sys/kernel/modules_disabled") == "1",
        blocked={
            listed or replaced: f"/{file.relative_to(root)}"
            for file in children(root / "etc/modprobe.d")
            if file.suffix == ".conf"
            for listed, replaced in _BLOCKED.findall(value(file))
        },
        errors={
            module: complaint
            for module, complaint in _LOAD_ERRORS.findall(kernel_log if " symbol " in kernel_log else "")
            if not (root / "sys/module" / module).exists()
        },
    )


def _dkms_key_trusted(root: Path) -> bool:
    """The firmware's lists hold whole certificates, so no tool is needed to look one up."""
    lists = [*_firmware(root, "mok-variables/MokListRT"), *_firmware(root, "efivars/MokListRT-*")]
    lists += _firmware(root, "efivars/db-*")
    certificates = filter(None, (_content(root / path) for path in _DKMS_CERTIFICATES))
    return any(certificate in trusted for certificate in certificates for trusted in lists)


def _firmware(root: Path, pattern: str) -> list[bytes]:
    return [_content(variable) for variable in (root / "sys/firmware/efi").glob(pattern)]


def _content(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:
        return b""
