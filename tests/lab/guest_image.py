"""The guests' kernel, initrd and disk."""

import platform
import shutil
from collections.abc import Iterable
from pathlib import Path

from lab.cache import cached
from lab.system import HERE, call
from lab.tree import BUILD_SECONDS, build_tree, tree_recipe

GUEST_PACKAGES = ("dbus", "kmod", "libpam-systemd", "systemd", "systemd-sysv", "udev")
DISK_SIZE = "8G"
SCRIPTS = ("add-kernel.sh", "guest-init.sh")


def guest_image(release: str, packages: Iterable[str]) -> Path:
    """A folder with `vmlinuz`, `initrd` and `disk`."""
    wanted = [*GUEST_PACKAGES, *packages]
    kernel = "linux-image-generic" if platform.freedesktop_os_release()["ID"] == "ubuntu" else "linux-image-amd64"

    def build(folder: Path) -> None:
        tree = folder / "tree"
        build_tree(tree, release, wanted, hooks=[f'sh "$LAB_SCRIPTS/add-kernel.sh" "$1" {kernel}'])
        call(["mke2fs", "-q", "-t", "ext4", "-d", tree, folder / "disk", DISK_SIZE], timeout=BUILD_SECONDS)
        shutil.rmtree(tree)

    scripts = [(HERE / "scripts" / name).read_text() for name in SCRIPTS]
    return cached("guest", [tree_recipe(release, wanted), kernel, DISK_SIZE, scripts], build)
