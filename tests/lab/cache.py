"""The cache folder, and things that are built once and kept in it."""

import hashlib
import json
import os
import shutil
import time
from collections.abc import Callable
from pathlib import Path

from lab.system import locked, say


def cache_dir() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "azure-rdma"
    return Path(os.environ.get("AZURE_RDMA_CACHE") or default).absolute()


def cached(name: str, recipe: object, build: Callable[[Path], None]) -> Path:
    """The folder that `build` fills for this recipe. It appears whole or not at all."""
    digest = hashlib.sha256(json.dumps(recipe, sort_keys=True).encode()).hexdigest()[:12]
    folder = cache_dir() / "images" / f"{name}-{digest}"
    if folder.exists():
        return folder
    with locked(folder.with_suffix(".lock"), f"the {name} image build"):
        if not folder.exists():
            say(f"building {folder} (once)")
            started = time.monotonic()
            partial = folder.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            partial.chmod(0o755)
            try:
                build(partial)
                partial.rename(folder)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
            say(f"built in {time.monotonic() - started:.0f} s")
    return folder
