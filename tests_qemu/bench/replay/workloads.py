"""The traces and their variants, as streams of events."""

import random
from array import array
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain
from pathlib import Path

from km_tools import ToolError
from km_tools.stream import Attribute, Event, Op, Stream
from km_tools.trace import read_trace

LARGE_BYTES = 16 << 10
LARGE_BLOCK_COUNT = 2
FRAMES_PER_LARGE_BLOCK = 50


@cache
def load_workload(path: Path, variant: str) -> Stream:
    """`variant` is "", "16k", or "fixed" and a percentage."""
    stream, *other_streams = read_trace(path).streams
    if other_streams or stream.refused_count:
        raise ToolError(f"{path}: a replay needs a trace of one allocator with no failed request")
    if not variant:
        return stream
    if variant == "16k":
        events = list(_add_large_blocks(stream.iterate_events()))
    else:
        events = list(_fix_blocks(stream.iterate_events(), int(variant.removeprefix("fixed"))))
    sizes: dict[int, int] = {}
    live_bytes = peak_bytes = 0
    for event in events:
        if event.op in (Op.ALLOC, Op.RESIZE, Op.FREE):
            live_bytes += event.size - sizes.get(event.block, 0)
            sizes[event.block] = event.size
            peak_bytes = max(peak_bytes, live_bytes)
    return Stream(words=array("I", chain(*events)), peak_bytes=peak_bytes)


def _add_large_blocks(events: Iterable[Event]) -> Iterator[Event]:
    """Adds blocks that exceed every step's budget, and periodically replaces the oldest."""
    frame_count = 0
    for event in events:
        yield event._replace(block=event.block + LARGE_BLOCK_COUNT)
        frame_count += event.op == Op.FRAME
        period, frames_into_period = divmod(frame_count, FRAMES_PER_LARGE_BLOCK)
        if event.op == Op.FRAME and frames_into_period == 0:
            if period > LARGE_BLOCK_COUNT:
                yield Event(Op.FREE, period % LARGE_BLOCK_COUNT)
            yield Event(Op.ALLOC, period % LARGE_BLOCK_COUNT, LARGE_BYTES)


def _fix_blocks(events: Iterable[Event], percent: int) -> Iterator[Event]:
    generator = random.Random(percent)
    for event in events:
        is_fixed = event.op == Op.ALLOC and generator.random() * 100 < percent
        yield event._replace(attributes=Attribute.FIXED) if is_fixed else event
