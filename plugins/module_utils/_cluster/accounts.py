"""Job accounts on a node: what they are, their home folders and their keys."""

from __future__ import annotations

import contextlib
import grp
import os
import pwd
import re
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .._errors import Refusal
from .._files import make_folder
from .._identity import acting_as
from .._node.commands import run
from .._node.sysfs import ROOT, value
from .._paths import KEYS_DIR

# Each of these gives root, directly or by way of a daemon or a raw disk.
_POWERFUL_GROUPS = {"root", "sudo", "wheel", "admin", "docker", "lxd", "incus-admin", "libvirt", "disk"}
# ECDSA, because sshd in FIPS mode refuses Ed25519.
KEY_NAME = "id_ecdsa"
_PUBLIC_KEY = re.compile(r"((?:ssh|ecdsa)-[\w-]+ [A-Za-z0-9+/=]+)(?: (.*))?")
_COMMAND_SECONDS = 30
# What the role job_runtime gives the accounts that it creates.
OWN_COMMENT, _NO_PASSWORD = "MPI jobs", "*"
# chage shows a password that may get this old as one that never expires.
_NEVER_DAYS = 10000


@dataclass(frozen=True)
class Account:
    name: str
    uid: int
    gid: int
    home: str
    has_home: bool = True
    # Each way in which it is more than an ordinary user.
    powers: tuple[str, ...] = ()
    public_key: str = ""


def read_account(name: str, vm_id: str) -> Account | None:
    try:
        entry = pwd.getpwnam(name)
    except KeyError:
        return None
    key, made_on = read_public_key(Path(KEYS_DIR, name, f"{KEY_NAME}.pub"))
    private = Path(KEYS_DIR, name, KEY_NAME)
    # A key that came with a cloned disk belongs to another VM.
    usable = made_on == vm_id and os.path.exists(private) and private.stat().st_uid == entry.pw_uid
    return Account(
        name=name,
        uid=entry.pw_uid,
        gid=entry.pw_gid,
        home=entry.pw_dir,
        has_home=os.path.isdir(entry.pw_dir),
        powers=tuple(_powers(entry)),
        public_key=key if usable else "",
    )


def read_public_key(path: Path) -> tuple[str, str]:
    """The key and its comment; both empty unless the file is one well-formed line."""
    found = _PUBLIC_KEY.fullmatch(value(path))
    return (found.group(1), found.group(2) or "") if found else ("", "")


def refuse_powers(name: str, powers: tuple[str, ...], where: str) -> None:
    if powers:
        raise Refusal(
            f"The job account {name} {' and '.join(powers)} on {where}. With ssh trust, that would be root on every "
            "node. Take those rights away, or name another account in azure_rdma_job_users."
        )


def equip(name: str, host: str, vm_id: str, *, check_mode: bool) -> list[str]:
    """Give an account the home folder and key that it lacks. Returns what was made."""
    account = read_account(name, vm_id)
    if not account:
        if not check_mode:
            raise Refusal(f"There is no account {name} on {host}.")
        return [f"home folder of {name}", f"ssh key of {name}"]
    # Asked again because sudoers can name an account before it exists.
    refuse_powers(name, account.powers, host)
    try:
        if not check_mode and not account.has_home:
            # Where NFS squashes root, only the server can make it, and its turn may come later. See `require_home`.
            with contextlib.suppress(PermissionError):
                _make_home(account)
        if not check_mode and not account.public_key:
            _make_key(account, vm_id)
    except OSError as error:
        raise Refusal(f"Cannot set up {name} on {host}: {error}") from error
    present = {"home folder": account.has_home, "ssh key": bool(account.public_key)}
    return [f"{thing} of {name}" for thing, there in present.items() if not there]


def require_home(name: str) -> None:
    """For when every node has had its turn at making it."""
    entry = pwd.getpwnam(name)
    if not os.path.isdir(entry.pw_dir):
        raise Refusal(
            f"The job account {name} has no home folder, and root may not make {entry.pw_dir}, as on NFS with "
            f"root_squash. On the file server, create it with the owner {entry.pw_uid}:{entry.pw_gid} and mode 700. "
            "Then run again."
        )


def stop_ageing(name: str, *, check_mode: bool, root: Path = ROOT) -> list[dict[str, str]]:
    """Keep an account that we created from expiring. Returns the diff.

    useradd applies a hardened image's PASS_MAX_DAYS even where there is no password. Once that many days have passed,
    PAM refuses logins by key too, and nobody can change the password.
    """
    entry, secret = (_local_entry(root / "etc" / table, name) for table in ("passwd", "shadow"))
    ours = entry[4:5] == [OWN_COMMENT] and secret[1:2] == [_NO_PASSWORD]
    longest_days = "".join(secret[4:5])
    if not (ours and longest_days.isdecimal() and int(longest_days) < _NEVER_DAYS):
        return []
    if not check_mode:
        run(["chage", "--maxdays", "-1", "--inactive", "-1", name], _COMMAND_SECONDS)
    return [{"prepared": f"{name} has no password, and no longer expires after {longest_days} days\n"}]


def _local_entry(table: Path, name: str) -> list[str]:
    return next((line.split(":") for line in value(table).splitlines() if line.startswith(f"{name}:")), [])


def _make_home(account: Account) -> None:
    """Nodes that share /home race to make it, and only the one that wins fills it."""
    home = Path(account.home)
    make_folder(home.parent)
    try:
        home.mkdir(mode=0o700)
    except FileExistsError:
        return
    os.chown(home, account.uid, account.gid)
    with acting_as(account.name), contextlib.suppress(FileNotFoundError):
        for file in Path("/etc/skel").iterdir():
            if file.is_file():
                shutil.copy(file, home)


def _make_key(account: Account, vm_id: str) -> None:
    """The private key is made here and stays on this node's own disk, even where home folders are shared."""
    folder = Path(KEYS_DIR, account.name)
    make_folder(folder)
    with tempfile.TemporaryDirectory(dir=folder) as drafts:
        private = Path(drafts, KEY_NAME)
        run(["ssh-keygen", "-q", "-t", "ecdsa", "-N", "", "-C", vm_id, "-f", str(private)], _COMMAND_SECONDS)
        os.chown(private, account.uid, account.gid)
        public = private.with_suffix(".pub")
        public.chmod(0o644)
        # The public half marks the pair as whole, so it goes first and comes last.
        (folder / public.name).unlink(missing_ok=True)
        private.replace(folder / private.name)
        public.replace(folder / public.name)


def _powers(entry: pwd.struct_passwd) -> Iterator[str]:
    if entry.pw_uid == 0:
        yield "is root"
        return
    for gid in os.getgrouplist(entry.pw_name, entry.pw_gid):
        with contextlib.suppress(KeyError):
            if (group := grp.getgrgid(gid).gr_name) in _POWERFUL_GROUPS:
                yield f"is in the group {group}"
    if os.geteuid() == 0 and shutil.which("sudo"):
        listing = run(["sudo", "-n", "-l", "-U", entry.pw_name], _COMMAND_SECONDS, check=False)
        if "may run" in listing:
            yield "may use sudo"
