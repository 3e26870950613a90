"""Machine lists as CSV: with a header row, or as OpenPAI's bare `hostname,ip` lines."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Sequence

from ...module_utils._errors import Refusal
from ...module_utils._names import is_address, is_host_name
from ...module_utils._selection import truth
from .entries import Entry, entry_from, field_keys

SEPARATORS = ",;\t|"
MAX_COLUMNS = 1000
_NEEDS_HEADER = "Give each line as hostname,ip or start with a header row that names the columns."

Row = tuple[str, list[str]]


def read_table(text: str) -> list[Entry]:
    rows = _rows(text, _separator(text))
    start = next((index for index, (_, cells) in enumerate(rows) if _is_header(cells) or _has_address(cells)), None)
    if start is not None and _is_header(rows[start][1]):
        return _under_header(rows[start], rows[start + 1 :])
    # A lone word above the machines may be a machine that lost its address, so only a phrase passes for a title.
    machines = [row for index, row in enumerate(rows) if index >= (start or 0) or not _is_title(row[1])]
    return [_bare_entry(*row, needs_address=start is not None) for row in machines]


def _separator(text: str) -> str:
    """The one that sets off the most header words and addresses. Titles and labels may hold the others."""
    lines = [line for line in text.split("\n") if line.strip() and not line.lstrip().startswith("#")][:30]

    def score(separator: str) -> tuple[int, int]:
        rows = [[cell.strip().strip('"') for cell in line.split(separator)] for line in lines if separator in line]
        return sum(_is_header(cells) or _has_address(cells) for cells in rows), len(rows)

    return max(SEPARATORS, key=score)


def _rows(text: str, separator: str) -> list[Row]:
    lines = ("\n" if re.match(r'\s*#(?![,;\t|])|"?sep=.?"?\s*$', line) else line for line in io.StringIO(text))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = []
    try:
        first_line = 1
        for cells in reader:
            if any(is_address(part.strip()) for cell in cells if "\n" in cell for part in cell.split(separator)):
                raise Refusal(f"line {first_line} opens a quote that runs on over other machines. Close it.")
            rows.append((f"line {first_line}", [cell.strip() for cell in cells]))
            first_line = reader.line_num + 1
    except csv.Error as error:
        raise Refusal(f"line {reader.line_num} is not valid CSV: {error}.") from None
    return [(place, cells) for place, cells in rows if any(cells)]


def _has_address(cells: Sequence[str]) -> bool:
    return any(map(is_address, cells))


def _is_header(cells: Sequence[str]) -> bool:
    return not {"name", "address"}.isdisjoint(field_keys(tuple(cells))) and not _has_address(cells)


def _is_title(cells: Sequence[str]) -> bool:
    return not is_host_name(next(filter(None, cells))) and not re.search(r"\d\.\d{1,3}\.\d{1,3}\.\d", " ".join(cells))


def _under_header(header: Row, rows: Sequence[Row]) -> list[Entry]:
    if len(header[1]) > MAX_COLUMNS:
        raise Refusal(f"{header[0]} has more than {MAX_COLUMNS:,} columns.")
    columns = [re.sub(r"\s+", "_", cell.lower()) for cell in header[1]]
    if repeated := sorted({column for column in columns if column and columns.count(column) > 1}):
        raise Refusal(f"{header[0]} has the column {', '.join(repeated)} twice.")
    keys = field_keys(tuple(columns))
    entries = []
    for place, cells in rows:
        if cells == header[1]:
            continue
        if any(cells[len(columns) :]):
            raise Refusal(f"{place} has more cells than the header. Put a cell that holds the separator in quotes.")
        record = dict.fromkeys(columns, "") | dict(zip(columns, cells, strict=False))
        record.pop("", None)
        if "address" in keys and not record[keys["address"]]:
            raise Refusal(f"{place} has no {keys['address']}. Fill it in, or delete the line if it is no machine.")
        entries.append(entry_from({key: _value(key, cell, keys) for key, cell in record.items()}, place))
    if len(keys.keys() & {"name", "address"}) == 1 and any(_misses_column(entry, keys) for entry in entries):
        raise Refusal(
            f"{header[0]} does not say which columns hold the name and the address. Call them hostname and ip."
        )
    return entries


def _value(key: str, cell: str, keys: dict[str, str]) -> str:
    """Spreadsheets write TRUE for true."""
    return cell.lower() if cell.isupper() and truth(cell) is not None and key not in keys.values() else cell


def _misses_column(entry: Entry, keys: dict[str, str]) -> bool:
    return "address" not in keys and _has_address([str(value) for value in entry.labels.values()])


def _bare_entry(place: str, cells: Sequence[str], *, needs_address: bool) -> Entry:
    filled = sorted(filter(None, cells), key=is_address)
    if len(filled) > 2 or (len(filled) == 1 and needs_address and not is_address(filled[0])):
        raise Refusal(f"{place} has {len(filled)} filled cell{'s' * (len(filled) > 1)}. {_NEEDS_HEADER}")
    return Entry(filled[0], place, address=filled[1] if len(filled) > 1 else "")
