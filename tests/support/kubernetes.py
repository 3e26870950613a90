"""A real etcd and kube-apiserver on loopback, to ask Kubernetes itself whether it accepts a manifest."""

import json
import os
import secrets
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from lab.cache import cache_dir
from lab.system import locked
from support import sample
from support.conda import conda_programs

PACKAGES = ("etcd", "kubernetes-client", "kubernetes-server")
START_SECONDS = 120


@dataclass(frozen=True)
class Kubernetes:
    programs: Path
    folder: Path

    def kubectl(self, *arguments, text=None):
        """Run kubectl with `text` as its input. The caller judges the exit code."""
        own = [f"--kubeconfig={self.folder}/kubeconfig", f"--cache-dir={self.folder}/cache"]
        argv = [self.programs / "kubectl", *own, *map(str, arguments)]
        return subprocess.run(argv, input=text, capture_output=True, text=True, timeout=90, env={}, check=False)

    def accepts(self, manifest):
        """The server's answer to a dry run of a manifest's text. Unknown fields are errors."""
        return self.kubectl("apply", "--dry-run=server", "--validate=strict", "--filename=-", text=manifest)


@contextmanager
def kubernetes(*crd_samples):
    """A server that knows the CRDs in the named samples. It counts as a lab: it waits for the running one."""
    crds = [sample(name) for name in crd_samples]
    with locked(cache_dir() / "lab.lock", "the running lab"), ExitStack() as stack:
        server = Kubernetes(
            conda_programs("kubernetes", *PACKAGES), Path(stack.enter_context(tempfile.TemporaryDirectory()))
        )
        _start(server, stack)
        for crd in crds:
            # Large CRDs overflow the annotation that a client-side apply writes.
            _succeed(server.kubectl("apply", "--server-side", f"--filename={crd}"))
            _succeed(server.kubectl("wait", "--for=condition=established", f"--filename={crd}"))
        yield server


def _start(server, stack):
    folder, token = server.folder, secrets.token_hex(16)
    client, peer, api = _free_ports(3)
    _succeed(subprocess.run(["openssl", "genrsa", "-out", folder / "accounts.key", "2048"], capture_output=True))
    (folder / "tokens.csv").write_text(f"{token},tests,tests,system:masters\n")
    cluster = {"server": f"https://127.0.0.1:{api}", "certificate-authority": f"{folder}/certs/apiserver.crt"}
    config = {
        "clusters": [{"name": "tests", "cluster": cluster}],
        "users": [{"name": "tests", "user": {"token": token}}],
        "contexts": [{"name": "tests", "context": {"cluster": "tests", "user": "tests"}}],
        "current-context": "tests",
    }
    (folder / "kubeconfig").write_text(json.dumps(config))
    etcd = [
        "etcd",
        f"--data-dir={folder}/etcd",
        f"--listen-client-urls=http://127.0.0.1:{client}",
        f"--advertise-client-urls=http://127.0.0.1:{client}",
        f"--listen-peer-urls=http://127.0.0.1:{peer}",
        f"--initial-advertise-peer-urls=http://127.0.0.1:{peer}",
        f"--initial-cluster=default=http://127.0.0.1:{peer}",
        "--unsafe-no-fsync",
    ]
    apiserver = [
        "kube-apiserver",
        f"--etcd-servers=http://127.0.0.1:{client}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        f"--secure-port={api}",
        f"--cert-dir={folder}/certs",
        f"--token-auth-file={folder}/tokens.csv",
        "--authorization-mode=RBAC",
        "--service-cluster-ip-range=10.0.0.0/24",
        "--service-account-issuer=https://127.0.0.1",
        f"--service-account-key-file={folder}/accounts.key",
        f"--service-account-signing-key-file={folder}/accounts.key",
    ]
    processes = [stack.enter_context(_running(server, argv)) for argv in (etcd, apiserver)]
    deadline = time.monotonic() + START_SECONDS
    # The default namespace appears a moment after the server is ready.
    while server.kubectl("get", "--raw=/readyz").returncode or server.kubectl("get", "namespace/default").returncode:
        if time.monotonic() > deadline or any(process.poll() is not None for process in processes):
            pytest.fail(f"Kubernetes did not start:\n{(folder / 'log').read_text()[-3000:]}")
        time.sleep(0.5)


@contextmanager
def _running(server, argv):
    with (server.folder / "log").open("a") as log:
        program = server.programs / argv[0]
        process = subprocess.Popen([program, *argv[1:]], stdout=log, stderr=log, env={"PATH": os.defpath})
    try:
        yield process
    finally:
        process.kill()
        process.wait(30)


def _free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def _succeed(done):
    assert done.returncode == 0, done.stderr
