"""What benchmark images print (see rows.c), merged, checked and formatted."""

from __future__ import annotations

import csv
from dataclasses import dataclass, field
from pathlib import Path

from km_tools import ToolError
from km_tools.text import format_table

# How much more a constant-time call may cost at ten times the size: bench.h states these.
FLAT_FACTOR = 1.25
FLAT_TOLERANCE = 8


@dataclass(frozen=True)
class Summary:
    calls: int = 0
    total: int = 0
    worst: int = 0

    def __add__(self, other: Summary) -> Summary:
        worst = max(self.worst, other.worst)
        return Summary(self.calls + other.calls, self.total + other.total, worst)

    @property
    def mean(self) -> float:
        return self.total / max(self.calls, 1)


@dataclass
class Report:
    rows: dict[str, Summary] = field(default_factory=dict)
    limits: dict[str, int] = field(default_factory=dict)
    flat_pairs: set[tuple[str, str]] = field(default_factory=set)
    limits_apply: bool = False
    unit: str = ""  # "instructions", or "cycles" from a DWT counter

    def parse_output(self, output: str) -> None:
        for line in output.splitlines():
            match line.split():
                case ["#", "row", name, calls, total, worst]:
                    self.add_row(name, Summary(int(calls, 16), int(total, 16), int(worst, 16)))
                case ["#", "limit", name, limit]:
                    self.limits[name] = min(int(limit, 16), self.limits.get(name, 1 << 32))
                case ["#", "limits", "apply"]:
                    self.limits_apply = True
                case ["#", "unit", unit]:
                    if self.unit not in ("", unit):
                        raise ToolError(f"the output mixes counts in {self.unit} and in {unit}")
                    self.unit = unit
                case ["#", "flat", small, large]:
                    self.flat_pairs.add((small, large))
                case ["#", "row" | "limit" | "flat", *_]:
                    raise ToolError(f"a row's name may not be empty or hold a space: {line}")

    def add_row(self, name: str, summary: Summary) -> None:
        self.rows[name] = self.rows.get(name, Summary()) + summary

    def find_errors(self) -> list[str]:
        """Each limit and flatness check that does not hold."""
        checked_rows = [*self.limits, *(name for pair in self.flat_pairs for name in pair)]
        if missing_rows := [name for name in checked_rows if name not in self.rows]:
            return [f"{name}: it has a check, but nothing was counted" for name in missing_rows]
        worst = {name: summary.worst for name, summary in self.rows.items()}
        limit_errors = [
            f"{name}: {worst[name]} is over the limit of {limit}"
            for name, limit in self.limits.items()
            if worst[name] > limit
        ]
        return limit_errors + [
            f"{large}: {worst[large]} is not flat compared with {worst[small]} for {small}"
            for small, large in sorted(self.flat_pairs)
            if worst[large] > worst[small] * FLAT_FACTOR + FLAT_TOLERANCE
        ]

    def format_rows(self) -> str:
        lines = [
            [name, f"{row.mean:,.1f}", f"{row.worst:,}", str(self.limits.get(name, ""))]
            for name, row in self.rows.items()
        ]
        return format_table([["name", "mean", "worst", "limit"], *lines], "<>>>", indent="")

    def write_csv(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w", newline="") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(["name", "mean", "worst"])
            for name, row in self.rows.items():
                writer.writerow([name, f"{row.mean:.1f}", row.worst])
