"""ssh trust between a job account and itself on the other machines."""

from __future__ import annotations

from collections.abc import Sequence

from .._files import HEADER, File, read_text, with_block
from .._paths import CONFIG_DIR, KEYS_DIR
from .accounts import KEY_NAME, Account
from .hosts_file import names_by_address
from .model import Machine


def client_files(machines: Sequence[Machine]) -> dict[str, str]:
    """The host keys and ssh settings, which hold for the cluster's names and addresses alone."""
    names = {address: [*names, address] for address, names in names_by_address(machines).items()}
    known = [f"{','.join(names[machine.address])} {key}\n" for machine in machines for key in machine.host_keys]
    settings = (
        f"IdentityFile {KEYS_DIR}/%u/{KEY_NAME}",
        # Naming one identity turns off ssh's usual ones.
        *(f"IdentityFile ~/.ssh/id_{kind}" for kind in ("rsa", "ecdsa", "ed25519")),
        f"GlobalKnownHostsFile {CONFIG_DIR}/known_hosts /etc/ssh/ssh_known_hosts",
        "StrictHostKeyChecking yes",
        "UpdateHostKeys no",
        # Without these, a launcher waits for ever on a node that died.
        "ServerAliveInterval 15",
        "ServerAliveCountMax 4",
    )
    host_line = f"Host {' '.join(name for own in names.values() for name in own)}\n"
    return {
        "known_hosts": HEADER + "".join(known),
        "ssh_config": HEADER + host_line + "".join(f"    {line}\n" for line in settings),
    }


def authorized_keys(user: str, machines: Sequence[Machine]) -> list[str]:
    """Each machine has its own key, good only from its own address, so one that leaves takes its access along."""
    return [
        f'from="{machine.address}",no-agent-forwarding,no-X11-forwarding {key} {user}@{machine.name}'
        for machine in machines
        if (key := machine.job_keys.get(user))
    ]


def home_files(account: Account, keys: Sequence[str]) -> list[File]:
    """The account's ssh files with our blocks, or without them if there are no keys. They are equal on every node."""
    blocks = {"authorized_keys": keys, "config": [f"Include {CONFIG_DIR}/ssh_config"] if keys else []}
    files = []
    for name, lines in blocks.items():
        path = f"{account.home}/.ssh/{name}"
        before = read_text(path)
        if before or lines:
            # An Include that follows a Host line would hold for that host alone.
            after = with_block(before, lines, path=path, first=name == "config")
            files.append(File(path, after, mode=0o600, keep_mode=True))
    return files
