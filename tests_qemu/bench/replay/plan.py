"""Which trace is replayed on which subject in how much RAM, and how the results are shown."""

import re
from array import array
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from km_tools.stream import Stream
from km_tools.text import format_table
from rig.report import Report, Summary

from .workloads import load_workload

TRACES = Path(__file__).resolve().parents[2] / "traces"
MIN_RAM = "least"

NON_MOVING = ("heap", "newlib", "newlib-nano", "picolibc", "peer")
POLICIES = ("steps-4k", "textbook-8", "textbook-16", "no-compaction")
FIXED_BLOCK_SUBJECTS = ("steps-4k", "steps-4k-pinned", "on-demand", "on-demand-pinned")
REQUESTS = ("alloc", "resize", "free")

# The limit on a row's worst case, by a regular expression for its name.
RECORDED = r"replay/(?!churn)[\w-]+"
LIMITS = {
    f"{RECORDED}/heap/2x/alloc": 250,
    f"{RECORDED}/heap/2x/free": 180,
    f"{RECORDED}/heap/2x/failures": 0,
    f"{RECORDED}/heap/least/alloc": 3000,
    f"{RECORDED}/heap/least/free": 180,
    "replay/churn/steps-4k/least/alloc": 300,
    "replay/churn/steps-4k/least/free": 180,
    f"{RECORDED}/on-demand/2x/free": 180,
    f"{RECORDED}/on-demand/2x/failures": 0,
    "replay/churn/steps-4k/least/step": 5500,
}


@dataclass(frozen=True)
class Replay:
    trace: Path
    variant: str
    subject: str
    ram: str  # MIN_RAM, or a multiple of the peak live bytes such as "2x"

    @property
    def workload_name(self) -> str:
        name = self.trace.name.removesuffix(".xz").removesuffix(".trace").removesuffix("-1")
        return f"{name}-{self.variant}" if self.variant else name

    @property
    def name(self) -> str:
        return f"replay/{self.workload_name}/{self.subject}/{self.ram}"

    @property
    def workload(self) -> Stream:
        return load_workload(self.trace, self.variant)

    @property
    def ram_bytes(self) -> int:
        """0 requests the search for the minimum."""
        factor = 0 if self.ram == MIN_RAM else float(self.ram.removesuffix("x"))
        return int(self.workload.peak_bytes * factor) // 8 * 8

    def encode_job(self) -> bytes:
        """The file that main.c reads."""
        stream = self.workload
        return bytes(array("I", [self.ram_bytes, stream.peak_bytes, len(stream)]) + stream.words)


def list_replays() -> list[Replay]:
    replays: list[Replay] = []

    def add_replays(trace: Path, subjects: Iterable[str], *rams: str, variant: str = "") -> None:
        replays.extend(Replay(trace, variant, subject, ram) for subject in subjects for ram in rams)

    traces = sorted(TRACES.glob("*.trace.xz"))
    churn = TRACES / "churn-1.trace.xz"
    for trace in traces:
        add_replays(trace, NON_MOVING, MIN_RAM, "2x")
        add_replays(trace, ["malloc"], "2x")
    for trace in traces:
        add_replays(trace, ["on-demand"], MIN_RAM, "2x")
        if trace != churn and trace.match("*-1.trace.xz"):
            add_replays(trace, POLICIES, "1.5x")
    add_replays(churn, ["steps-2k", "steps-8k", *POLICIES], MIN_RAM)
    add_replays(churn, POLICIES, "1.2x")
    add_replays(churn, ["on-demand", *POLICIES], MIN_RAM, variant="16k")
    for variant in ("fixed1", "fixed12"):
        add_replays(churn, FIXED_BLOCK_SUBJECTS, MIN_RAM, variant=variant)
    return replays


def sum_requests(statistics: Report) -> Summary:
    return sum((statistics.rows.get(name, Summary()) for name in REQUESTS), Summary())


def sum_measured_calls(statistics: Report) -> Summary:
    """The requests and the compaction steps."""
    return sum_requests(statistics) + statistics.rows.get("step", Summary())


def get_cost_per_event(statistics: Report) -> Summary:
    """All work, steps included, per request; and the most expensive single call."""
    return replace(sum_measured_calls(statistics), calls=sum_requests(statistics).calls)


def add_rows(report: Report, replay: Replay, statistics: Report) -> None:
    report.add_row(replay.name, get_cost_per_event(statistics))
    for name, summary in statistics.rows.items():
        row = f"{replay.name}/{name}"
        report.add_row(row, summary)
        for pattern, limit in LIMITS.items():
            if statistics.limits_apply and re.fullmatch(pattern, row):
                report.limits[row] = limit


def format_results(results: dict[Replay, Report]) -> str:
    header = ["trace", "allocator", "RAM", "bytes", "x peak", "failed", "an event"]
    header += ["worst alloc", "free", "step", "moved a frame"]
    rows = [_format_row(*result) for result in results.items()]
    return format_table([header, *rows], "<<<>>>>>>>>", indent="")


def _format_row(replay: Replay, statistics: Report) -> list[str]:
    rows = statistics.rows
    ram = rows["ram_bytes"].worst
    return [
        replay.workload_name,
        replay.subject,
        replay.ram,
        f"{ram:,}",
        f"{ram / replay.workload.peak_bytes:.3f}",
        f"{rows['failures'].worst:,}",
        f"{get_cost_per_event(statistics).mean:,.1f}",
        *(f"{rows[name].worst:,}" if name in rows else "" for name in ("alloc", "free", "step")),
        f"{rows['moved_bytes'].mean:,.0f}" if "moved_bytes" in rows else "",
    ]
