"""A minimal root file system of one release of the machine's own distribution, with a local apt repository in it."""

import platform
import re
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from lab.system import HERE, LabError, call

BASE_PACKAGES = (
    "iproute2",
    "libpam-modules",
    "mount",
    "openssh-client",
    "openssh-server",
    "procps",
    "python3",
    "python3-apt",
    "sudo",
    "tini",
)
# What the collection installs. Hosts can install these, and what they depend on, with no network.
REPOSITORY_PACKAGES = (
    "ibverbs-providers",
    "ibverbs-utils",
    "infiniband-diags",
    "iproute2",
    "kmod",
    "libatomic1",
    "libhwloc15",
    "libibverbs1",
    "libnuma1",
    "librdmacm1",
    "libstdc++6",
    "perftest",
    "libucx0",
    "ucx-utils",
    "rdma-core",
    "rdmacm-utils",
)
# Packages are asked for by their names in Debian 12.
RENAMED = {"trixie": {"librdmacm1": "librdmacm1t64"}}
DEBIAN_RELEASES = ("bookworm", "trixie")
DPKG_OPTIONS = ("force-unsafe-io", *(f"path-exclude=/usr/share/{name}/*" for name in ("doc", "info", "locale")))
FINISH = HERE / "scripts" / "finish-tree.sh"
BUILD_SECONDS = 1800
# Mounts and processes of a build must not outlive its owner.
CONTAINED = ("setpriv", "--pdeathsig=KILL", "unshare", "--mount", "--pid", "--kill-child", "--mount-proc")


def choose_release(wanted: str | None) -> str:
    """The machine's own release, or another that its mirrors hold."""
    if wanted is None or wanted == _own_release():
        return _own_release()
    if wanted not in DEBIAN_RELEASES:
        raise LabError(f"release is {' or '.join(DEBIAN_RELEASES)}, not {wanted!r}")
    if platform.freedesktop_os_release()["ID"] != "debian":
        raise LabError(f"{wanted} hosts are built from the machine's own mirrors, so they need a Debian machine")
    return wanted


def tree_recipe(release: str, packages: Iterable[str]) -> list[object]:
    """Everything that decides what `build_tree` makes."""
    wanted = sorted(_names_in(release, {*BASE_PACKAGES, *packages}))
    offered = _names_in(release, REPOSITORY_PACKAGES)
    return [release, platform.machine(), wanted, offered, DPKG_OPTIONS, FINISH.read_text()]


def build_tree(tree: Path, release: str, packages: Iterable[str], hooks: Sequence[str] = ()) -> None:
    """Bootstrap into `tree`. Hooks are mmdebstrap's, and run while the machine's apt sources are still there."""
    offered = " ".join(_names_in(release, REPOSITORY_PACKAGES))
    call(
        [
            *CONTAINED,
            "mmdebstrap",
            "--mode=root",
            "--variant=apt",
            "--format=directory",
            "--skip=cleanup/apt/lists",
            f"--include={','.join(sorted(_names_in(release, {*BASE_PACKAGES, *packages})))}",
            *(f"--aptopt={option}" for option in _apt_options()),
            *(f"--dpkgopt={option}" for option in DPKG_OPTIONS),
            *(f"--customize-hook={hook}" for hook in hooks),
            f'--customize-hook=sh "$LAB_SCRIPTS/{FINISH.name}" "$1" {offered}',
            release,
            tree,
            *_apt_sources(release),
        ],
        timeout=BUILD_SECONDS,
        env={"LAB_SCRIPTS": str(FINISH.parent)},
    )


def _own_release() -> str:
    return platform.freedesktop_os_release()["VERSION_CODENAME"]


def _names_in(release: str, packages: Iterable[str]) -> list[str]:
    return [RENAMED.get(release, {}).get(name, name) for name in packages]


def _apt_options() -> list[str]:
    """The machine's settings for reaching its mirrors, such as a proxy."""
    wanted = re.compile(r'Acquire::(https?::|Check-|Retries)\S* ".+";', re.IGNORECASE)
    return [line for line in call(["apt-config", "dump"]).splitlines() if wanted.fullmatch(line)]


def _apt_sources(release: str) -> list[str]:
    if sources := _distribution_sources(release):
        return sources
    # Only fetched lists say whose a source is, and container images ship without them.
    with tempfile.TemporaryDirectory() as lists:
        private = (f"-oDir::State::Lists={lists}", "-oDir::Cache::pkgcache=", "-oDir::Cache::srcpkgcache=")
        call(["apt-get", *private, "update"], timeout=BUILD_SECONDS)
        if sources := _distribution_sources(release, *private):
            return sources
    raise LabError("found no Debian or Ubuntu archive in this machine's apt sources")


def _distribution_sources(release: str, *options: str) -> list[str]:
    fields = "$(ORIGIN)|$(REPO_URI)|$(RELEASE)|$(CODENAME)|$(COMPONENT)"
    sources = set()
    for line in call(["apt-get", *options, "indextargets", "--format", fields, "Created-By: Packages"]).splitlines():
        origin, uri, suite, codename, component = line.split("|")
        if origin in {"Debian", "Ubuntu"} and component in {"main", "universe"} and "backports" not in suite:
            if release != _own_release():
                suite = codename.replace(_own_release(), release)
            keyring = f"/usr/share/keyrings/{origin.lower()}-archive-keyring.gpg"
            sources.add(f"deb [signed-by={keyring}] {uri} {suite} {component}")
    return sorted(sources)
