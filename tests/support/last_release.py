"""The last release, from the checkout's history, for tests of clusters that it set up."""

import subprocess

import pytest

from support import CHECKOUT

COMMIT = "10bb0d3"


def last_release(folder):
    """Unpacks it into `folder`, and returns the environment in which a playbook comes from there."""
    archive = subprocess.run(["git", "-C", CHECKOUT, "archive", COMMIT], capture_output=True)
    if archive.returncode:
        pytest.skip("the checkout has no history")
    collection = folder / "ansible_collections/hpcops/azure_rdma"
    collection.mkdir(parents=True)
    subprocess.run(["tar", "-x", "-C", collection], input=archive.stdout, check=True)
    return {"ANSIBLE_COLLECTIONS_PATH": str(folder)}
