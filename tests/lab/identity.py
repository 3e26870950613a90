"""What makes a host one of a kind, and the keys with which the controller logs in to it."""

import os
import uuid
from pathlib import Path

from lab.state import Spec
from lab.system import call, write_file

ADMIN_UID = 1000
HOSTS_FILE = """\
127.0.0.1\tlocalhost
127.0.1.1\t{host}
::1\t\tlocalhost ip6-localhost ip6-loopback
"""
SSH_CONFIG = """\
IdentityFile "{folder}/id_ed25519"
IdentitiesOnly yes
IdentityAgent none
UserKnownHostsFile "{folder}/hosts/%h.known"
StrictHostKeyChecking yes
UpdateHostKeys no
BatchMode yes
# The default key exchange costs ten times the CPU.
KexAlgorithms curve25519-sha256
ServerAliveInterval 10
ServerAliveCountMax 6
"""


def write_client(folder: Path) -> None:
    _generate_key(folder / "id_ed25519", "ed25519", "lab-controller")
    write_file(folder / "ssh_config", SSH_CONFIG.format(folder=folder))
    (folder / "sockets").mkdir()


def write_seed(folder: Path, spec: Spec, host: str) -> Path:
    """Write the files that a new machine has on top of its image, and trust its host key."""
    seed = folder / "hosts" / host / "seed"
    write_file(seed / "etc/hostname", f"{host}\n")
    write_file(seed / "etc/hosts", HOSTS_FILE.format(host=host))
    write_file(seed / "etc/machine-id", f"{uuid.uuid4().hex}\n", 0o444)
    for kind in ("ed25519", "ecdsa"):
        _generate_key(seed / f"etc/ssh/ssh_host_{kind}_key", kind, f"root@{host}")
    address = spec.address(host)
    host_key = (seed / "etc/ssh/ssh_host_ed25519_key.pub").read_text()
    write_file(folder / "hosts" / f"{address}.known", f"{address} {host_key}")
    authorize(folder, seed / "root", 0)
    authorize(folder, seed / "home/admin", ADMIN_UID)
    return seed


def authorize(folder: Path, home: Path, uid: int) -> None:
    keys = home / ".ssh/authorized_keys"
    write_file(keys, (folder / "id_ed25519.pub").read_text(), 0o600)
    for path in (home, keys.parent):
        path.chmod(0o700)
    for path in (home, keys.parent, keys):
        os.chown(path, uid, -1)


def _generate_key(path: Path, kind: str, comment: str) -> None:
    call(["mkdir", "-p", path.parent])
    call(["ssh-keygen", "-q", "-t", kind, "-N", "", "-C", comment, "-f", path])
