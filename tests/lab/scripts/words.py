"""Runs on a guest: a file system in which /NAME holds what interface NAME has sent, in InfiniBand's 4-byte words.

The figure is worked out at each read. One that a timer wrote would be stale when a launch has just ended.
"""

import errno
import stat
import sys
from pathlib import Path

from fusepy import FUSE, FuseOSError, Operations

WORD_BYTES = 4


def counter(path: str) -> Path:
    return Path(f"/sys/class/net{path}/statistics/tx_bytes")


class Words(Operations):
    def getattr(self, path: str, _handle: int | None = None) -> dict[str, int]:
        if path == "/":
            return {"st_mode": stat.S_IFDIR | 0o555, "st_nlink": 2}
        if not counter(path).exists():
            raise FuseOSError(errno.ENOENT)
        return {"st_mode": stat.S_IFREG | 0o444, "st_nlink": 1, "st_size": 4096}

    def read(self, path: str, _size: int, offset: int, _handle: int) -> bytes:
        return b"" if offset else b"%d\n" % (int(counter(path).read_text()) // WORD_BYTES)


if __name__ == "__main__":
    FUSE(Words(), sys.argv[1], allow_other=True, direct_io=True, nothreads=True)
