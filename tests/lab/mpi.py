"""One unpacked copy of Intel MPI, for hosts that should look like an image that has it."""

import zipfile
from pathlib import Path

from lab.cache import cache_dir, cached
from lab.system import LabError

MPI_ROOT = "/opt/intel/oneapi/mpi/2021.19"
MPI_LIBRARIES = ("ibverbs-providers", "libatomic1", "libhwloc15", "libnuma1", "librdmacm1", "libstdc++6")
WHEELS = ("impi_rt-2021.19.*.whl", "modified_libfabric-*.whl")


def mpi_tree() -> Path:
    wheels = [_find(pattern) for pattern in WHEELS]

    def build(tree: Path) -> None:
        for wheel in wheels:
            _unpack(wheel, tree)
        for path in tree.rglob("*"):
            path.chmod(0o755 if path.is_dir() or path.parent.name == "bin" else 0o644)

    return cached("mpi", [wheel.name for wheel in wheels], build)


def _find(pattern: str) -> Path:
    folder = cache_dir() / "wheels"
    found = sorted(folder.glob(pattern))
    if not found:
        raise LabError(f"no {pattern} in {folder}; the Makefile downloads it")
    return found[-1]


def _unpack(wheel: Path, tree: Path) -> None:
    with zipfile.ZipFile(wheel) as archive:
        for member in archive.infolist():
            member.filename = member.filename.partition(".data/data/")[2]
            if member.filename:
                archive.extract(member, tree)
