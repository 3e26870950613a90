"""What each rank says about itself. MPI's own output speaks for rank 0 at most."""

from __future__ import annotations

import contextlib
import json
import re
from dataclasses import dataclass, field

MARK = "@azure-rdma-rank "


@dataclass(frozen=True)
class RankRecord:
    rank: int
    hostname: str
    # Tells machines apart where names, and the machine ids of cloned images, do not.
    boot_id: str
    port: str = ""
    # The variables that choose its transport, as the benchmark got them.
    settings: dict[str, str] = field(default_factory=dict)
    # These two are known only once the benchmark has ended.
    status: int | None = None
    sent_bytes: int | None = None

    def line(self) -> str:
        return MARK + json.dumps(vars(self))


def read_records(text: str) -> dict[int, RankRecord]:
    """The last record of each rank. Launchers may put other output before one, or cut one short."""
    records = {}
    for found in re.findall(re.escape(MARK) + r"(\{.*\})", text):
        with contextlib.suppress(ValueError, TypeError, RecursionError):
            record = RankRecord(**json.loads(found))
            records[record.rank] = record
    return records
