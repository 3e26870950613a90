"""ssh trust between a job account and itself on the other machines."""

from __future__ import annotations

from collections.abc import Sequence

from .._files import BEGIN, HEADER, File, read_text, with_block
from .._paths import CONFIG_DIR, KEYS_DIR
from .accounts import KEY_NAME, Account
from .hosts_file import names_by_address
from .model import Cluster, Machine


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
        f"{_restrictions(machine)} {key} {user}@{machine.name}"
        for machine in machines
        if (key := machine.job_keys.get(user))
    ]


def home_files(account: Account, cluster: Cluster) -> list[File]:
    """The account's ssh files with our blocks, or without them if it gets no trust. They are equal on every node."""
    trusted = account.name in cluster.job_users and not account.powers
    keys_path, config_path = f"{account.home}/.ssh/authorized_keys", f"{account.home}/.ssh/config"
    before = {path: read_text(path) for path in (keys_path, config_path)}
    keys = with_keys(before[keys_path], cluster, account.name if trusted else None, keys_path)
    include = [f"Include {CONFIG_DIR}/ssh_config"] if BEGIN in keys else []
    # An Include that follows a Host line would hold for that host alone.
    after = {keys_path: keys, config_path: with_block(before[config_path], include, path=config_path, first=True)}
    return [File(path, text, mode=0o600, keep_mode=True) for path, text in after.items() if text != before[path]]


def with_keys(text: str, cluster: Cluster, user: str | None, path: str) -> str:
    """Another cluster's block stays, less its keys for addresses that are now ours: those machines are gone."""
    ours = {_restrictions(machine) for machine in cluster.machines}
    kept = "".join(line for line in text.splitlines(keepends=True) if line.partition(" ")[0] not in ours)
    return with_block(kept, authorized_keys(user, cluster.machines) if user else [], path=path, label=cluster.id)


def _restrictions(machine: Machine) -> str:
    return f'from="{machine.address}",no-agent-forwarding,no-X11-forwarding'
