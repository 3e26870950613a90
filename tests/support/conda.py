"""Programs from conda-forge that Debian lacks, kept in the cache."""

import shutil
import subprocess

import pytest

from lab.cache import cached


def conda_programs(name, *packages):
    """The bin folder of an environment with these packages."""
    if not shutil.which("micromamba"):
        pytest.skip(f"micromamba, which fetches {', '.join(packages)} from conda-forge, is not installed")

    def install(folder):
        create = ["micromamba", "create", "--yes", "--quiet", "--override-channels", "--channel=conda-forge"]
        subprocess.run([*create, f"--prefix={folder}/env", *packages], check=True, timeout=1800)

    return cached(name, packages, install) / "env/bin"
