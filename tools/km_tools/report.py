"""`km report`: live blocks, growth and failed requests, by allocation site."""

import json
from argparse import Namespace
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate, chain, islice, pairwise
from typing import Any

from . import ToolError
from .history import History, replay_history
from .plans import get_recorded_size
from .session import Session
from .stream import Attribute, Op, Stream
from .text import escape_controls, format_table
from .trace import Trace

# Each failure's explanation sorts the live blocks, so these limits keep time and output linear.
MAX_EXAMINED_BLOCKS = 1_000_000
MAX_LISTED_BLOCKS = 20_000
MAX_PRINTED_ROWS = 20

_REQUESTS = Op.ALLOC, Op.RESIZE, Op.USE
_RELEASES = Op.FREE, Op.PURGE
_FAILURE_FORMAT = (
    "    line {line:,}: {size:,} bytes for {site}: {reason}; {free:,} free, "
    "largest free block {largest_free:,}"
)

Row = dict[str, Any]
Blocks = Iterable[tuple[str, int]]  # the site's name and the size of each


@dataclass
class SiteStatistics:
    site: str
    peak_bytes: int = 0
    allocations: int = 0
    total_bytes: int = 0
    mean_lifetime: float = 0  # in frames, or events; a block that is never freed lives to the end


def run_command(session: Session, options: Namespace) -> int:
    """Prints the report. Returns the exit status."""
    trace = session.trace
    trace.reject_lost_events()
    if options.frames and (last_frame := max(options.frames)) > trace.frame_count:
        raise ToolError(f"{trace.path} has {trace.frame_count:,} frames, not {last_frame:,}")
    streams = [stream for stream in trace.streams if options.region in (None, stream.name)]
    report: Row = {
        "trace": str(trace.path),
        "line": options.line,
        "frames": options.frames,
        "lifetime_unit": "frames" if trace.frame_count else "events",
        "allocators": [_create_section(session, stream, options) for stream in streams],
    }
    if options.json:
        print(json.dumps(report, indent=2))
    else:
        sections = ("\n".join(_format_section(each, report)) for each in report["allocators"])
        print(*sections, sep="\n\n")
    return 0


def _create_section(session: Session, stream: Stream, options: Namespace) -> Row:
    """One allocator's part of the report, as `--json` prints it."""
    trace = session.trace
    live, sites = track_blocks(trace, stream)
    if options.line is not None:
        live, _ = track_blocks(trace, stream, bisect_right(stream.get_column("line"), options.line))
    section: Row = {"name": stream.name, "kind": stream.kind, "peak_bytes": stream.peak_bytes}
    section.update(live=_subtract_blocks(live, ()), sites=sites)
    if options.frames:
        ends = [0, *(i for i, op in enumerate(stream.get_column("op"), 1) if op == Op.FRAME)]
        before, after = (track_blocks(trace, stream, ends[frame])[0] for frame in options.frames)
        section["growth"] = _subtract_blocks(after, before)
    section["refused_in_recording"] = stream.refused_count
    if stream.block_count and (get_recorded_size(stream) or options.ram is not None):
        history = replay_history(session, stream, options.allocator, options.budget, options.ram)
        failures = explain_failures(trace, history)
        section.update(replay_bytes=history.size, failure_count=len(failures), failures=failures)
    return section


def track_blocks(
    trace: Trace, stream: Stream, event_count: int | None = None
) -> tuple[Blocks, list[Row]]:
    """The live blocks and each site's statistics, after `event_count` events or at the end. A block
    keeps the site of its allocation, unless that is unknown."""
    names = trace.format_sites()
    sites = {name: SiteStatistics(name) for name in names}
    live: dict[int, tuple[str, int]] = {}  # by block index
    live_bytes = Counter[str]()
    lifetimes = Counter[str]()  # each block subtracts its start time, and adds its end time
    time = 0
    for event in islice(stream.iterate_events(), event_count):
        time += not trace.frame_count or event.op == Op.FRAME
        is_request = event.op in _REQUESTS and not event.attributes & Attribute.REFUSED
        if not is_request and event.op not in _RELEASES:
            continue
        old_name, old_size = live.get(event.block, ("", 0))
        live_bytes[old_name] -= old_size
        lifetimes[old_name] += time
        if is_request:
            name = names[event.site] if old_name in ("", names[0]) else old_name
            live[event.block] = name, event.size
            live_bytes[name] += event.size
            lifetimes[name] -= time
            site = sites[name]
            site.allocations += name != old_name
            site.total_bytes += max(event.size - old_size, 0)
            site.peak_bytes = max(site.peak_bytes, live_bytes[name])
        elif old_name:
            del live[event.block]
    for name, _ in live.values():
        lifetimes[name] += time
    rows = [
        vars(site) | {"mean_lifetime": round(lifetimes[name] / site.allocations, 1)}
        for name, site in sites.items()
        if site.allocations
    ]
    return live.values(), sorted(rows, key=lambda row: -row["peak_bytes"])


def _subtract_blocks(after: Blocks, before: Blocks) -> list[Row]:
    """The difference in bytes and blocks, for each site that has one."""
    sizes, counts = Counter[str](), Counter[str]()
    for blocks, sign in (after, 1), (before, -1):
        for site, size in blocks:
            sizes[site] += sign * size
            counts[site] += sign
    return [
        {"site": site, "bytes": size, "blocks": counts[site]}
        for site, size in sizes.most_common()
        if size or counts[site]
    ]


def explain_failures(trace: Trace, history: History) -> list[Row]:
    """The failed requests of a replay, each with the blocks that separate the free space, or with
    None for those once a limit is reached."""
    names, placements = trace.format_sites(), history.placements
    starts, ends = placements["start"], placements["end"]
    pending = sorted(range(len(starts)), key=starts.__getitem__, reverse=True)
    bounds = [get_control_end(history), *history.banks["offset"], history.extent]
    live: list[int] = []
    rows = []
    examined_count = listed_count = 0
    for time, line, size, status, free, largest, site in zip(
        *history.failures.values(), strict=True
    ):
        row: Row = {"line": line, "size": size, "free": free, "site": names[site]}
        row.update(largest_free=largest, reason=history.statuses[status], blocking=[])
        rows.append(row)
        if not largest < size <= free:
            continue
        if examined_count > MAX_EXAMINED_BLOCKS or listed_count > MAX_LISTED_BLOCKS:
            row["blocking"] = None
            continue
        while pending and starts[pending[-1]] <= time:
            live.append(pending.pop())
        live = [index for index in live if ends[index] > time]
        added_bank_count = bisect_right(history.banks["time"], time)
        row["blocking"] = [
            {
                "site": names[placements["site"][index]],
                **{key: placements[key][index] for key in ("line", "offset", "size")},
                "is_immovable": bool(placements["state"][index] & 4),
            }
            for index in _find_blocking(history, live, bounds[: added_bank_count + 2], size)
        ]
        examined_count += len(live)
        listed_count += len(row["blocking"])
    return rows


def get_control_end(history: History) -> int:
    """The offset at which the allocator's control data ends."""
    return min(chain([history.overhead], history.placements["offset"]))


def _find_blocking(
    history: History, live: list[int], bounds: list[int], size: int
) -> Iterable[int]:
    """The run of adjacent blocks with the fewest bytes whose removal would free `size` bytes.
    It lies in one bank, between two consecutive offsets of `bounds`."""
    offsets, sizes = history.placements["offset"], history.placements["size"]
    best_run: Iterable[int] = ()
    best_bytes = history.extent + 1
    for start, end in pairwise(bounds):
        blocks = sorted((i for i in live if start <= offsets[i] < end), key=offsets.__getitem__)
        gap_ends = [*(offsets[i] for i in blocks), end]
        totals = [0, *accumulate(sizes[i] for i in blocks)]
        for first, index in enumerate(blocks):  # `start` is that of the gap before this block
            last = bisect_left(gap_ends, start + size, first + 1)
            if last < len(totals) and (run_bytes := totals[last] - totals[first]) < best_bytes:
                best_run, best_bytes = islice(blocks, first, last), run_bytes
            start = offsets[index] + sizes[index]
    return best_run


def _format_omitted(rows: list[Row], indent: str) -> Iterator[str]:
    if len(rows) > MAX_PRINTED_ROWS:
        yield f"{indent}  and {len(rows) - MAX_PRINTED_ROWS:,} more; --json has all"


def _format_rows(title: str, rows: list[Row], *keys: str, indent: str = "  ") -> str:
    """The numbers under `keys`, then the site."""
    if not rows:
        return f"{indent}{title}: none"
    cells = [[*(key.replace("_", " ") for key in keys), "site"]]
    for row in rows[:MAX_PRINTED_ROWS]:
        site = escape_controls(row["site"]) + ", pinned or fixed" * row.get("is_immovable", False)
        cells.append([*(f"{row[key]:,}" for key in keys), site])
    table = format_table(cells, ">" * len(keys) + "<", indent + "  ")
    return "\n".join([indent + title, table, *_format_omitted(rows, indent)])


def _format_section(section: Row, report: Row) -> Iterator[str]:
    title = "{name} ({kind})" if section["kind"] else "Trace"
    yield escape_controls((title + ": peak bytes {peak_bytes:,}").format_map(section))
    title = "Live at the end" if report["line"] is None else f"Live after line {report['line']:,}"
    yield _format_rows(title, section["live"], "bytes", "blocks")
    title = f"Sites, with lifetimes in {report['lifetime_unit']}"
    keys = "peak_bytes", "allocations", "total_bytes", "mean_lifetime"
    yield _format_rows(title, section["sites"], *keys)
    if "growth" in section:
        title = "Growth from frame {:,} to frame {:,}".format(*report["frames"])
        yield _format_rows(title, section["growth"], "bytes", "blocks")
    if "failures" not in section:
        return
    yield (
        "  Failed requests: {refused_in_recording:,} in the recording, "
        "{failure_count:,} in a replay in {replay_bytes:,} bytes"
    ).format_map(section)
    for row in section["failures"][:MAX_PRINTED_ROWS]:
        yield escape_controls(_FAILURE_FORMAT.format_map(row))
        if row["blocking"]:
            title = "Blocks that separate the free space"
            yield _format_rows(title, row["blocking"], "offset", "size", "line", indent=" " * 6)
    yield from _format_omitted(section["failures"], "  ")
