"""Sizes, names and tables as the tools print them."""

import re
from collections.abc import Sequence

_UNITS = {"": 1, "K": 1 << 10, "M": 1 << 20}


def format_size(count: int) -> str:
    """An exact size, in the form that a memory map takes: 1000, 48K or 2M."""
    unit = next(name for name in ("M", "K", "") if count % _UNITS[name] == 0)
    return f"{count // _UNITS[unit]}{unit}" if count else "0"


def parse_size(text: str) -> int:
    """Reads 512, 48K, 2M, 48KB, 2MiB or 0x800, in either case. Raises ValueError otherwise."""
    match = re.fullmatch("0X([0-9A-F]{1,16})|([0-9]{1,20})(?:([KM])(?:I?B)?)?", text.upper())
    if not match:
        raise ValueError(text)
    return int(match[1], 16) if match[1] else int(match[2]) * _UNITS[match[3] or ""]


def escape_controls(name: str) -> str:
    """A name from the firmware, with control characters escaped."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in name)


def format_table(rows: Sequence[Sequence[str]], alignments: str, indent: str = "  ") -> str:
    """Aligns `rows`; `alignments` has a < or > for each column."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map("{:{}{}}".format, row, alignments, widths)) for row in rows)
    return "\n".join(indent + line.rstrip() for line in lines)
