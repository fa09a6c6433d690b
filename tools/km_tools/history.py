"""Replays a stream once, and reads the tables that replay/history.c writes."""

from array import array
from dataclasses import dataclass
from itertools import count

from . import ToolError, plans
from .plans import Plan
from .search import find_minimum
from .session import Session
from .stream import Stream

# The tables in the order of their numbers, and the words in a row of each.
COLUMNS = {
    "placements": "start end offset size state previousOffset id line site",
    "samples": "time used free largest",
    "frames": "time stepBytes onDemandBytes budget",
    "failures": "time line size status free largest site",
    "banks": "time offset address",
}
Table = dict[str, "array[int]"]  # by column
_history_numbers = count()


@dataclass
class History:
    stream: Stream
    plan: Plan
    size: int
    size_source: str
    event_count: int
    extent: int  # the banks follow the first `size` bytes, and end here
    peak: int
    overhead: int
    statuses: list[str]
    placements: Table
    samples: Table
    frames: Table
    failures: Table
    banks: Table


def replay_history(
    session: Session, stream: Stream, allocator: str | None, budget: int | None, size: int | None
) -> History:
    """Without `size`, it replays at the recorded size, or else at about the minimum."""
    allocator = allocator or plans.get_allocator(stream)
    plan = plans.create_recorded_plan(stream, allocator, budget)
    recorded_size = plans.get_recorded_size(stream) if stream.kind == allocator else 0
    size_source = "as requested"
    if allocator == "slots" and not stream.item_size:
        size, size_source = recorded_size, "for the recorded capacity"
    elif recorded_size and (size is None or allocator == "slots"):  # its capacity is its limit
        size, size_source = recorded_size, "as recorded"
    elif size is None:
        minimum = find_minimum(session, plan)
        size, size_source = minimum.size, "about the minimum"
        if not size:
            raise ToolError(
                f"{session.trace.path}:{minimum.failing_line}: no {allocator} serves this request; "
                "choose a size with RAM=, or another ALLOCATOR="
            )
    prefix = str(next(_history_numbers))
    if not session.run_pass(plan, size, history_prefix=prefix).size:
        handles = f" with {plan.count:,} handles" if allocator in ("reloc", "slots") else ""
        raise ToolError(f"no {allocator}{handles} can be initialised in {size:,} bytes")
    tables = []
    for number, columns in enumerate(map(str.split, COLUMNS.values())):
        words = array("I", (session.directory / f"{prefix}.{number}").read_bytes())
        tables.append({column: words[i :: len(columns)] for i, column in enumerate(columns)})
    summary = (session.directory / f"{prefix}.{len(tables)}").read_text().splitlines()
    event_count, extent, peak, overhead = map(int, summary[:4])
    return History(
        stream, plan, size, size_source, event_count, extent, peak, overhead, summary[4:], *tables
    )
