"""Runs inside gdb for `km map`: runs a program to its end, and reports each allocator's peak."""

import os
import signal
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

import gdb  # type: ignore[import-not-found, import-untyped, unused-ignore]

from .elf import Span
from .snapshot import Allocator, Snapshot
from .text import format_table

# These functions may overwrite an allocator's statistics, so a sample is taken before each call.
TEARDOWN_FUNCTIONS = ("km_base_init", "km_arena_release", "km_arena_clear")
MAX_SAMPLES = 200


class Peaks:
    def __init__(self) -> None:
        self.regions: list[Span] = []  # a released region keeps its statistics until it is reused
        self.rows: dict[tuple[str, int], Allocator] = {}  # by the region's name and size

    def add_sample(self, snapshot: Snapshot) -> None:
        allocators = snapshot.list_allocators()
        live = [region for each in allocators for region in snapshot.list_regions(each)]
        released = [region for region in self.regions if not any(map(region.overlaps, live))]
        self.regions = live + released
        allocators += filter(None, map(snapshot.find_allocator, released))
        for region in live:
            buffer = Allocator(region.name, "buffer", region.start, region.size)
            self.rows.setdefault((region.name, region.size), buffer)
        sizes = {region.name: region.size for region in self.regions}
        for each in allocators:
            key = each.name, sizes.get(each.name, each.size)
            previous = self.rows.get(key, each)
            highest = each if each.peak >= previous.peak else previous
            self.rows[key] = highest._replace(failures=max(each.failures, previous.failures))


def _measure_stack(snapshot: Snapshot) -> list[Allocator]:
    """Its row, if there is a stack. The word at the stack's limit is taken as its fill pattern."""
    stack = snapshot.firmware.find_stack()
    if not stack or stack.size < 8:
        return []
    content = snapshot.read_bytes(stack.start, stack.size)
    unused_size = 4
    while unused_size < len(content) and content.startswith(content[:4], unused_size):
        unused_size += 4
    peak = stack.size - unused_size if unused_size > 4 else stack.size
    return [Allocator("stack", "CPU stack", stack.start, stack.size, free=stack.size, peak=peak)]


def _format_row(row: Allocator) -> list[str]:
    cells = [row.name, row.kind, f"{row.address:#010x}", f"{row.size:,}"]
    if row.kind == "buffer":
        return cells + [""] * 4
    slack = max(row.used + row.free - row.peak, 0)
    filled = -(-20 * row.peak // max(row.peak + slack, 1))
    refused = f"{row.failures:,} refused" if row.failures else ""
    return [*cells, f"{row.peak:,}", f"{slack:,}", f"[{'#' * filled:.<20}]", refused]


def _set_breakpoints(*functions: str) -> list[gdb.Breakpoint]:
    breakpoints = []
    for function in functions:
        with suppress(gdb.error):  # the firmware has no such function
            gdb.decode_line(function)
            breakpoints.append(gdb.Breakpoint(function, internal=True))
    return breakpoints


def _resume_program(timeout: float) -> gdb.Breakpoint | None:
    """Returns the breakpoint that stopped the program, if one did within `timeout` seconds."""
    stops: list[gdb.StopEvent] = []
    gdb.events.stop.connect(handler := stops.append)
    timer = threading.Timer(timeout, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    try:
        with suppress(KeyboardInterrupt):
            gdb.execute("continue", to_string=True)
    finally:
        timer.cancel()
    gdb.events.stop.disconnect(handler)
    return getattr(stops[-1], "breakpoints", [None])[0] if stops else None


def write_report(output: str, timeout: float) -> None:
    """Sampling time does not count towards `timeout`; 0 is no limit."""
    if not gdb.selected_inferior().threads():  # a host program, whose libc is not loaded yet
        gdb.execute("start", to_string=True)
    teardowns = _set_breakpoints(*TEARDOWN_FUNCTIONS)
    endings = dict.fromkeys(_set_breakpoints("_exit", "semihost_exit"), "ended")
    endings |= dict.fromkeys(_set_breakpoints("board_fault", "HardFault_Handler"), "faulted")
    peaks, sample_count, remaining_time = Peaks(), 0, timeout or threading.TIMEOUT_MAX
    while True:
        start_time = time.monotonic()
        hit = _resume_program(remaining_time)
        remaining_time -= time.monotonic() - start_time
        with closing(Snapshot()) as snapshot:
            peaks.add_sample(snapshot)
        if hit not in teardowns or remaining_time < 0.1:
            break
        sample_count += 1
        for teardown in teardowns:
            teardown.enabled = sample_count < MAX_SAMPLES

    rows = sorted(peaks.rows.values(), key=lambda row: (row.address, -row.size))
    header = ["", "kind", "address", "size", "peak", "slack", "", ""]
    table = format_table([header, *map(_format_row, _measure_stack(snapshot) + rows)], "<<>>>><<")
    report = f"From a run, until the program {endings.get(hit, 'was stopped')}\n{table}"
    if sample_count >= MAX_SAMPLES:
        report += "\n  It makes so many allocators that some short-lived ones were missed."
    Path(output).write_text(report, encoding="utf-8")
