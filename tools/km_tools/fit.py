"""`km fit`: the minimum RAM that serves a trace."""

import re
from argparse import Namespace
from dataclasses import replace
from itertools import count
from math import ceil
from typing import NamedTuple

from . import ToolError, plans
from .memory_conf import MemoryMap
from .plans import MAX_BYTES, Plan, Policy
from .search import ADDRESS_COUNT, CHECKED_PERCENT, find_minimum, find_safe_size
from .session import PassResult, Session
from .stream import Stream, format_names
from .text import escape_controls, format_size, format_table

MARGIN_PERCENT = 10
MAX_REGION_PADDING = 16  # from aligning a region in the memory map
CHECK_COUNT = 32  # sizes replayed above a minimum; the comparison tables need fewer


class Result(NamedTuple):
    plan: Plan
    minimum: PassResult
    recommended_plan: Plan  # with spare handles
    recommended_size: int


def run_command(session: Session, options: Namespace) -> int:
    """Prints the report or the check. Returns the exit status."""
    memory_map = MemoryMap(options.map)
    session.trace.reject_lost_events()
    if options.check:
        return _check_memory_map(session, options.budget, memory_map)
    print(_create_report(session, options.allocator, options.budget, memory_map))
    return 0


def _create_report(
    session: Session, allocator: str | None, budget: int | None, memory_map: MemoryMap
) -> str:
    """With `allocator`, the last line is its minimum RAM as "N bytes"."""
    trace = session.trace
    frames = (
        f"{trace.frame_count:,} frames"
        if trace.frame_count
        else "no frames, so one every 64 events"
    )
    sections = [f"{escape_controls(str(trace.path))}: {frames}. Target: {session.target}."]
    regions = []
    streams = _list_sized_streams(session)
    for stream in [_select_stream(streams, allocator)] if allocator else streams:
        names = [allocator] if allocator else plans.list_candidates(stream, trace.frame_count > 0)
        candidates = [plans.create_plan(stream, name, budget) for name in names]
        has_comparison = allocator == "reloc" if allocator else stream.kind in ("", "heap", "reloc")
        if has_comparison:
            candidates.append(plans.create_compacting_plan(stream))
        results = _size_plans(session, candidates, bool(allocator))
        sections.append(_format_results(stream, results))
        if has_comparison:
            compare = _compare_cache_sizes if stream.has_purgeable_blocks else _compare_budgets
            sections.append(compare(session, stream))
        regions += _select_regions(stream, results)
    sections.append(
        f"Each min RAM also served at {CHECK_COUNT} sizes up to {CHECKED_PERCENT}% above it. Each "
        f"recommended size adds {MARGIN_PERCENT}%,\nand served at {ADDRESS_COUNT} addresses. "
        "Another run of the program may need more."
    )
    sections += [_format_memory_conf(regions, memory_map)] if regions else []
    sections += [f"{results[0].minimum.size} bytes"] if allocator else []
    return "\n\n".join(sections)


def _list_sized_streams(session: Session) -> list[Stream]:
    """A comparison run is sized only if REGION= selects it."""
    return [stream for stream in session.streams if not stream.is_comparison] or session.streams


def _select_stream(streams: list[Stream], allocator: str) -> Stream:
    same_kind = [stream for stream in streams if stream.kind == allocator]
    heaps = [stream for stream in streams if stream.kind in ("heap", "reloc")]
    streams = same_kind or heaps or streams
    if len(streams) > 1:
        raise ToolError(f"select the allocator to size with REGION=: {format_names(streams)}")
    return streams[0]


def _size_plans(session: Session, candidates: list[Plan], is_first_required: bool) -> list[Result]:
    """Omits the candidates that do not support the stream. At least one must succeed."""

    def size_plan(plan: Plan) -> Result:
        minimum = find_minimum(session, plan, CHECK_COUNT)
        recommended = plan
        if plan.allocator == "reloc":
            handle_count = _add_margin(plans.get_handle_count(plan.stream))
            recommended = replace(plan, count=max(plan.count, handle_count))
        step = 1024 if minimum.size > 32 << 10 else 64
        start = _add_margin(minimum.size)
        size = find_safe_size(session, recommended, start, step) if start else 0
        return Result(plan, minimum, recommended, size)

    results = list(session.executor.map(size_plan, dict.fromkeys(candidates)))
    if any(result.minimum.size for result in (results[:1] if is_first_required else results)):
        return [result for result in results if not result.minimum.is_unsupported]
    path, name, failure = session.trace.path, candidates[0].allocator, results[0].minimum
    if failure.is_unsupported:
        raise ToolError(
            f"{path}:{failure.failing_line}: a {name} allocator does not support this "
            "request: it cannot resize, and a stack frees only its newest block"
        )
    raise ToolError(f"{path}: no {name} of up to {format_size(MAX_BYTES)} serves this trace")


def _add_margin(value: int) -> int:
    return value + ceil(value * MARGIN_PERCENT / 100)


def _format_minimum(plan: Plan, size: int) -> list[str]:
    stream = plan.stream
    peak = stream.peak_unpurgeable_bytes if plan.allocator == "reloc" else stream.peak_bytes
    return [f"{size:,}", f"{size / peak:.2f}" if peak else ""] if size else ["too large", ""]


def _compare_budgets(session: Session, stream: Stream) -> str:
    def create_row(quarter_count: int) -> list[str]:
        budget = plans.get_default_budget(stream) // 4 * quarter_count
        plan = plans.create_plan(stream, "reloc", budget)
        size = find_minimum(session, plan).size
        return [format_size(budget) if budget else "none", *_format_minimum(plan, size)]

    rows = session.executor.map(create_row, (0, 1, 2, 4, 8, 16))
    header = ["budget a frame", "min RAM", "x peak"]
    return f"  reloc with no _compacting calls:\n{format_table([header, *rows], '>>>')}"


def _compare_cache_sizes(session: Session, stream: Stream) -> str:
    plan = plans.create_plan(stream, "reloc")
    minimum = find_minimum(session, plan).size
    labels = {minimum * percent // 800 * 8: "" for percent in (110, 125, 150, 200, 300)}
    labels |= {minimum: "minimum", stream.properties.get("bytes", 0): "as recorded"}

    def create_row(size: int) -> list[str]:
        result = session.run_pass(plan, size)
        counts = [f"{result.miss_count:,}", f"{result.missed_bytes:,}"]
        return [f"{size:,}", *(counts if result.size else ["fails", ""]), labels[size]]

    rows = session.executor.map(create_row, sorted(n for n in labels if 0 < n <= MAX_BYTES))
    lines = [
        f"  Non-purgeable data peaks at {stream.peak_unpurgeable_bytes:,} bytes; reloc's min RAM "
        "and x peak refer to that.\n  Any other allocator holds all that the recording held.",
        format_table([["RAM", "cache misses", "bytes reloaded", ""], *rows], ">>><"),
    ]
    if stream.unkeyed_purge_count:
        lines.append(
            f"  Not counted: reloads after {stream.unkeyed_purge_count:,} recorded purges of "
            "blocks with no owner pointer,\n  which look like first loads."
        )
    return "\n".join(lines)


def _check_memory_map(session: Session, budget: int | None, memory_map: MemoryMap) -> int:
    """Replays each allocator in its region, and prints the verdicts. Returns 1 unless all fit."""
    rows = []
    for stream in _list_sized_streams(session):
        region = memory_map.entries.get(f"region {stream.name}")
        size, source = stream.properties.get("bytes"), "as recorded"
        if region and region.size:
            size, source = region.size, region.location
        if not size or not stream.kind:
            raise ToolError(
                f"{session.trace.path}: no region or recorded size for {format_names([stream])}"
            )
        plan = plans.create_recorded_plan(stream, plans.get_allocator(stream), budget)
        has_known_layout = stream.kind != "slots" or stream.item_size
        replay_size = min(size, MAX_BYTES) if has_known_layout else plans.get_recorded_size(stream)
        result = session.run_pass(plan, replay_size)
        verdict = "fits" if result.size else f"FAILS at trace line {result.failing_line}"
        rows.append([escape_controls(stream.name), f"{size:,}", source, verdict])
    print(format_table(rows, "<><<", ""))
    return int(any(row[-1] != "fits" for row in rows))


def _format_results(stream: Stream, results: list[Result]) -> str:
    peaks = f"peak bytes {stream.peak_bytes:,}, peak blocks {stream.peak_blocks:,}"
    size = f" in {stream.properties['bytes']:,} bytes" if stream.properties.get("bytes") else ""
    title = f"{escape_controls(stream.name)} ({stream.kind}{size}): {peaks}"
    lines = [title if stream.kind else peaks.capitalize()]
    if stream.refused_count:
        lines.append(
            f"  Warning: {stream.refused_count:,} requests were refused in the recording. Their "
            "blocks' lifetimes are\n  unknown, so these sizes may be too small: record again with "
            "more memory."
        )
    if stream.bank_bytes:
        lines.append(
            f"  It was also given {stream.bank_bytes:,} bytes after init, which the "
            f"{stream.kind or 'heap'} row assumes and does not include."
        )
    if stream.kind == "slots":
        items = plans.get_peak_item_count(stream)
        lines.append(f"  It needs a capacity of {items:,}; {_add_margin(items):,} is recommended.")
    rows = [["allocator", "", "min RAM", "x peak", "handles", "recommended"]]
    for plan, minimum, _, recommended_size in results:
        row = [plan.allocator, plan.describe_calls(), *_format_minimum(plan, minimum.size)]
        row.append(f"{plan.count:,}" if plan.allocator == "reloc" else "")
        rows.append([*row, f"{recommended_size:,}" if recommended_size else ""])
    return "\n".join([*lines, format_table(rows, "<<>>>>")])


def _select_regions(stream: Stream, results: list[Result]) -> list[Result]:
    """The result for the recorded kind of allocator, or one for each kind if none is recorded."""
    by_allocator: dict[str, Result] = {}
    for result in results:
        if result.recommended_size:
            by_allocator.setdefault(result.plan.allocator, result)
    if stream.kind and len(by_allocator) > 1:
        return [result for name, result in by_allocator.items() if name == stream.kind]
    return list(by_allocator.values())


def _format_memory_conf(results: list[Result], memory_map: MemoryMap) -> str:
    # Allocators of one name and address reuse a region, which must fit the largest.
    regions: dict[tuple[str, int], Result] = {}
    for index, result in enumerate(results):
        stream = result.plan.stream
        key = stream.name or result.plan.allocator, stream.properties.get("at", -1 - index)
        regions[key] = max(regions.get(key, result), result, key=lambda r: r.recommended_size)

    lines = ["For memory.conf (keep any 'in' or 'align' that a line has):"]
    growth = 0
    banks = {region.name: region.bank_name for region in memory_map.get_entries("region")}
    arena_banks = [a.bank_name for a in memory_map.get_entries("arena") if a.bank_name]
    arena_banks += [bank.name for bank in memory_map.get_entries("bank")]
    identifiers = _make_identifiers([name for name, _ in regions])
    for identifier, (_, _, plan, size) in zip(identifiers, regions.values(), strict=True):
        stream = plan.stream
        notes = [plan.allocator] + [f"max_blocks {plan.count}"] * (plan.allocator == "reloc")
        if plan.allocator == "frame" or plan.policy != Policy.RECORDED:
            notes.append(plan.describe_calls())
        if stream.name not in ("", identifier):
            notes.append(f"recorded as {stream.name!r}")
        if stream.has_purgeable_blocks and plan.allocator == "reloc":
            notes.append("more gives fewer cache misses")
        bank = banks.get(identifier)
        suffix = f" in {bank}" if bank else ""
        lines.append(f"region {identifier} {size}{suffix}  # {', '.join(notes)}")
        if "bytes" in stream.properties and bank in (None, *arena_banks[:1]):
            growth += size + MAX_REGION_PADDING - stream.properties["bytes"]
    if growth > 0:
        lines.append(f"arena rest  # or {growth + -growth % 8} bytes more than it has")
    return "\n".join(lines)


def _make_identifiers(names: list[str]) -> list[str]:
    """A distinct C identifier for each name. The first use of a valid name keeps it."""
    identifiers: list[str] = []
    for name in names:
        base = re.sub(r"\W|^(?=\d)", "_", name, flags=re.ASCII)
        reserved = {*identifiers, *names} - ({name} - {*identifiers})
        candidates = (f"{base}_{suffix}" if suffix > 1 else base for suffix in count(1))
        identifiers.append(next(each for each in candidates if each not in reserved))
    return identifiers
