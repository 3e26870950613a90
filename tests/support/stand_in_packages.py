"""Signed apt and dnf repositories of synthetic packages that carry the names of NVIDIA's and the distributions'."""

import os
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

KERNEL = os.uname().release
BUILD_ERROR = "error: implicit declaration of function 'a_synthetic_symbol'"
# Fails while /etc/break-the-build exists, and else moves the index over to the vendor's modules.
DKMS = f"""#!/bin/sh
build=/var/lib/dkms/mlnx-ofed-kernel/25.10/build
if [ -e /etc/break-the-build ]; then
    mkdir -p $build && echo "{BUILD_ERROR}" >$build/make.log
    exit 10
fi
rm -rf $build
sed -i s,^kernel/,updates/dkms/, "/lib/modules/$3/modules.dep"
"""


@dataclass(frozen=True)
class Package:
    name: str
    version: str = "1.0"
    needs: tuple[str, ...] = ()
    programs: dict[str, str] = field(default_factory=dict)
    after_install: str = ""


def doca_packages(library):
    return [
        Package("doca-ofed", "3.2.1", (f"{library} >= 2510", "mlnx-ofed-kernel-dkms", "perftest")),
        Package("doca-ofed", "3.2.9", (f"{library} >= 2510", "mlnx-ofed-kernel-dkms", "perftest")),
        Package(library, "2510.0.11"),
        Package("perftest", "60.0"),
        Package("mlnx-ofed-kernel-dkms", "25.10", ("dkms",), after_install=f"dkms autoinstall -k {KERNEL}"),
        Package("dkms", programs={"/usr/sbin/dkms": DKMS}),
    ]


def headers(name):
    return Package(f"{name}-{KERNEL}", programs={f"/usr/lib/modules/{KERNEL}/build/Makefile": "\n"})


class Signer:
    def __init__(self, home: Path):
        self.home = home
        home.mkdir(mode=0o700)
        self.gpg("--passphrase", "", "--quick-generate-key", "Stand-in <key@example.invalid>", "rsa2048", "sign")
        listing = self.gpg("--with-colons", "--list-keys").decode()
        self.fingerprint = next(line.split(":")[9] for line in listing.splitlines() if line.startswith("fpr"))

    def gpg(self, *args):
        return _run("gpg", "--homedir", self.home, "--batch", *args)

    def close(self):
        _run("gpgconf", "--homedir", self.home, "--kill", "gpg-agent")


def apt_repository(folder: Path, packages, signer: Signer):
    folder.mkdir(parents=True)
    for package in packages:
        tree = folder.with_name(f"{folder.name}-build") / f"{package.name}-{package.version}"
        needs = ", ".join(need.replace(">=", "(>=") + ")" * (">=" in need) for need in package.needs)
        control = f"Package: {package.name}\nVersion: {package.version}-1\nArchitecture: all\nDepends: {needs}\n"
        about = "Maintainer: Nobody <key@example.invalid>\nDescription: synthetic stand-in\n"
        script = f"#!/bin/sh\n{package.after_install}\n"
        _write(tree, {**package.programs, "DEBIAN/control": control + about, "DEBIAN/postinst": script})
        _run("dpkg-deb", "--root-owner-group", "-Znone", "--build", tree, folder)
    (folder / "Packages").write_bytes(_run("apt-ftparchive", "packages", ".", cwd=folder))
    (folder / "Release").write_bytes(_run("apt-ftparchive", "release", ".", cwd=folder))
    signer.gpg("--clearsign", "--output", folder / "InRelease", folder / "Release")


def dnf_repository(folder: Path, packages, signer: Signer):
    work = folder.with_name(f"{folder.name}-build")
    for package in packages:
        tree = work / f"{package.name}-{package.version}"
        _write(tree, package.programs)
        spec = [
            f"Name: {package.name}\nVersion: {package.version}\nRelease: 1\nBuildArch: noarch\nAutoReqProv: no",
            "Summary: synthetic stand-in\nLicense: GPL-3.0-or-later",
            *(f"Requires: {need}" for need in package.needs),
            # The host's shell is real, but no RPM installed it.
            *(["Provides: /bin/sh"] if package.name == "dkms" else []),
            f"%description\nSynthetic.\n%install\ncp -a {tree}/. %{{buildroot}}",
            *([f"%post\n{package.after_install}"] if package.after_install else []),
            "%files",
            *package.programs,
        ]
        (work / "package.spec").write_text("\n".join(spec) + "\n")
        settings = (f"_topdir {work}", f"_rpmdir {folder}", f"_dbpath {work}/db", "__os_install_post %{nil}")
        _run("rpmbuild", "-bb", *(f"--define={setting}" for setting in settings), work / "package.spec")
    settings = (
        f"_gpg_name {signer.fingerprint}",
        f"_gpg_path {signer.home}",
        "__gpg /usr/bin/gpg",
        f"_dbpath {work}/db",
    )
    _run("rpmsign", "--addsign", *(f"--define={setting}" for setting in settings), *folder.glob("noarch/*.rpm"))
    _run("createrepo_c", folder)


def _write(tree, files):
    tree.mkdir(parents=True)
    for name, text in files.items():
        path = tree / name.lstrip("/")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755)


def _run(*argv, cwd=None):
    done = subprocess.run(argv, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, timeout=120, check=False)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout
