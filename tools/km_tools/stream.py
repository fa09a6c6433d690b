"""One allocator's events, in the form that the replay engine reads."""

from __future__ import annotations

from array import array
from bisect import bisect_left, insort
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from struct import Struct
from typing import NamedTuple

from .text import escape_controls

WORD_MAX = 0xFFFF_FFFF
KINDS = ("arena", "heap", "reloc", "stack", "double_stack", "frame", "pool", "slots", "aligned")
# The names on `o` lines, in the order of km_event from KM_EVENT_STEP_LIMIT.
OPERATIONS = (
    *("step_blocks", "reserve", "purge", "fixed", "move_high", "pointers", "clear", "reset"),
    *("reset_peak", "revive", "advance", "memory", "budget", "range", "epoch", "bank_options"),
    *("item_size", "alignment", "chunk_blocks", "handle_bits", "type_bits", "type", "lifo"),
    *("max_capacity", "column"),
)
BLOCK_OPERATIONS = ("fixed", "move_high", "pointers")
MAX_COLUMNS = 64  # as in replay/replay.h


class Op(IntEnum):
    """The values of km_event, but for FRAME."""

    ALLOC = 0
    RESIZE = 1
    FREE = 2
    FRAME = 3
    PIN = 4
    UNPIN = 5
    COMPACT = 6
    PURGE = 8  # in the recording; the block keeps its index, for a later USE or FREE
    USE = 9  # of a purgeable block; it has the fields of an ALLOC, to reload the block if needed
    SET_PURGEABLE = 10
    BANK = 12  # `id` is its address, and `attributes` the last number of its line
    FIRST_OPERATION = 13  # the others of OPERATIONS follow


class Attribute(IntEnum):
    """The KM_ATTRIBUTE bits, and two that only the replay has."""

    COMPACTING = 1
    FIXED = 2
    EXTENDED = 4
    HIGH = 8
    EXISTING = 16
    PURGEABLE = 32
    TRACKABLE = 64
    OWNED = 128
    REFUSED = 256  # a refused ALLOC has no FREE: its block index is free again at once
    IMPLIED = 512  # a USE that only reloads the block, if need be, for the event that follows


class Event(NamedTuple):
    op: int  # an Op
    block: int  # an index below Stream.block_count; reused after a FREE
    size: int = 0  # for COMPACT, the budget; for an operation, its value
    alignment: int = 0  # 0 for the default
    attributes: int = 0
    id: int = 0  # the low 32 bits of the block's ID in the trace after this event
    line: int = 0
    site: int = 0  # a value of Trace.site_indices


EVENT_WORDS = len(Event._fields)
_EVENT = Struct(f"{EVENT_WORDS}I")


def _unpack_events(words: array[int]) -> Iterator[Event]:
    return map(Event._make, _EVENT.iter_unpack(words))


class EventError(Exception):
    """An invalid line of a trace. The reader adds its location."""


@dataclass(eq=False)
class Stream:
    """One allocator's events, with every frame end of the trace."""

    name: str = ""
    kind: str = ""  # one of KINDS; empty if the trace does not say
    properties: dict[str, int] = field(default_factory=dict)  # at=, bytes= and count=, as recorded
    words: array[int] = field(default_factory=lambda: array("I"))  # the events, flattened
    is_comparison: bool = False  # another run in the region of another stream; not to be sized
    item_size: int = 0  # of a pool or a handle pool, if recorded
    bank_bytes: int = 0  # all memory that was added after init
    block_count: int = 0
    peak_bytes: int = 0
    peak_unpurgeable_bytes: int = 0
    peak_blocks: int = 0
    refused_count: int = 0
    has_purgeable_blocks: bool = False
    unkeyed_purge_count: int = 0  # purges of blocks whose reloads cannot be recognised

    def __len__(self) -> int:
        return len(self.words) // EVENT_WORDS

    def iterate_events(self) -> Iterator[Event]:
        return _unpack_events(self.words)

    def get_column(self, name: str) -> array[int]:
        """One field of every event."""
        return self.words[Event._fields.index(name) :: EVENT_WORDS]


def format_names(streams: list[Stream]) -> str:
    return ", ".join(escape_controls(each.name) or "one with no name" for each in streams) or "none"


@dataclass(slots=True)
class Block:
    size: int
    alignment: int
    attributes: int
    site: int
    line: int = 0
    index: int = 0
    pin_count: int = 0
    cache_key: int | None = None


class _LiveBlocks(dict[int, Block]):
    def __missing__(self, block_id: int) -> Block:
        raise EventError("unknown block: it was never allocated, or is already free")


class StreamBuilder:
    """Tracks one allocator's live blocks by ID, and appends events to its stream."""

    def __init__(self, stream: Stream) -> None:
        self.stream = stream
        self.line = 0  # the trace line of the events that are appended next
        self.live = _LiveBlocks()
        self._next_cache_key: int | None = None
        self._live_bytes = self._unpurgeable_bytes = self._column_count = 0
        self._free_indices: list[int] = []
        self._existing_ids: set[int] = set()
        self._purged_by_key: dict[int | None, Block] = {}
        self._purged_without_key: list[Block] = []
        # Only free_range() needs IDs in order, so it sorts them. Both lists may hold stale IDs.
        self._sorted_ids: list[int] = []
        self._new_ids: list[int] = []

    def emit_event(
        self, op: int, index: int = 0, size: int = 0, detail: int = 0, address: int = 0
    ) -> None:
        event = _EVENT.pack(op, index, size, 0, detail, address & WORD_MAX, self.line, 0)
        self.stream.words.frombytes(event)

    def _emit_request(self, op: Op, block: Block, block_id: int, flag: int = 0) -> None:
        """`flag` is 0, Attribute.REFUSED or Attribute.IMPLIED."""
        attributes, low_id = block.attributes | flag, block_id & WORD_MAX
        event = _EVENT.pack(
            op, block.index, block.size, block.alignment, attributes, low_id, self.line, block.site
        )
        self.stream.words.frombytes(event)
        # A purge precedes the request that caused it. The free follows that request, so that the
        # replayed heap purges the block itself, as the firmware's did.
        while self._purged_without_key and flag != Attribute.IMPLIED:
            self._release_index(self._purged_without_key.pop())

    def _acquire_index(self) -> int:
        if self._free_indices:
            return self._free_indices.pop()
        self.stream.block_count += 1
        return self.stream.block_count - 1

    def _release_index(self, block: Block) -> None:
        self._free_indices.append(block.index)
        self.emit_event(Op.FREE, block.index)

    def _add_block(self, block_id: int, block: Block) -> None:
        if block_id in self.live:
            raise EventError(f"this block is still live from line {self.live[block_id].line}")
        stream = self.stream
        self.live[block_id] = block
        self._new_ids.append(block_id)
        if block.attributes & Attribute.EXISTING:
            self._existing_ids.add(block_id)
        if block.attributes & Attribute.PURGEABLE:
            stream.has_purgeable_blocks = True
        else:
            self._unpurgeable_bytes += block.size
        self._live_bytes += block.size
        if self._live_bytes > stream.peak_bytes:  # faster than max()
            stream.peak_bytes = self._live_bytes
        if self._unpurgeable_bytes > stream.peak_unpurgeable_bytes:
            stream.peak_unpurgeable_bytes = self._unpurgeable_bytes
        if len(self.live) > stream.peak_blocks:
            stream.peak_blocks = len(self.live)

    def _remove_block(self, block_id: int) -> Block:
        block = self.live[block_id]
        del self.live[block_id]
        self._existing_ids.discard(block_id)
        self._live_bytes -= block.size
        if not block.attributes & Attribute.PURGEABLE:
            self._unpurgeable_bytes -= block.size
        return block

    def set_cache_key(self, key: int) -> None:
        """Identifies the asset that the next alloc_block() loads."""
        self._next_cache_key = key

    def alloc_block(self, block_id: int | None, block: Block) -> None:
        """A `block_id` of None is a refused request."""
        block.line, block.cache_key, self._next_cache_key = self.line, self._next_cache_key, None
        if block_id is None:
            block.index = self._acquire_index()
            self._free_indices.append(block.index)
            self.stream.refused_count += 1
            return self._emit_request(Op.ALLOC, block, 0, Attribute.REFUSED)
        self._add_block(block_id, block)
        if purged := self._purged_by_key.pop(block.cache_key, None):
            if purged.size == block.size:  # a reload, which a larger heap would not need
                block.index = purged.index
                return self._emit_request(Op.USE, block, block_id)
            self._release_index(purged)
        block.index = self._acquire_index()
        op, words = Op.ALLOC, self.stream.words
        # A frame allocator records an in-place resize of its newest block as a free and an alloc.
        if self.stream.kind == "frame" and len(self.stream) > 1:
            request, last = _unpack_events(words[-2 * EVENT_WORDS :])
            is_freed = last.op == Op.FREE and last.block == request.block == block.index
            if is_freed and request.id == block_id & WORD_MAX:
                del words[-EVENT_WORDS:]
                op = Op.RESIZE
        self._emit_request(op, block, block_id)

    def resize_block(self, block_id: int, new_id: int | None, request: Block) -> None:
        """`request` has the new size. A `new_id` of None is a refused request."""
        block = self.use_block(block_id, Attribute.IMPLIED)
        request.index = block.index
        if new_id is None:
            self.stream.refused_count += 1
            return self._emit_request(Op.RESIZE, request, block_id, Attribute.REFUSED)
        self._remove_block(block_id)
        block.size = request.size
        self._add_block(new_id, block)
        self._emit_request(Op.RESIZE, request, new_id)

    def free_block(self, block_id: int) -> None:
        self._release_index(self._remove_block(block_id))

    def free_range(self, start: int, size: int) -> None:
        """Frees the newest first, as a stack does. An EXISTING block may stand for a stack's whole
        contents, so it keeps any part that is outside the range."""
        if len(self._new_ids) > len(self._sorted_ids):
            self._sorted_ids = sorted(self.live)
        else:
            for block_id in self._new_ids:
                insort(self._sorted_ids, block_id)
        self._new_ids.clear()
        ids, end = self._sorted_ids, start + size
        span = slice(bisect_left(ids, start), bisect_left(ids, end))
        freed_ids = {block_id for block_id in ids[span] if block_id in self.live}
        del ids[span]
        remainders = []
        for block_id in self._existing_ids:
            block = self.live[block_id]
            if start - block.size < block_id < end:
                freed_ids.add(block_id)
                remainders += [(block_id, start, block), (end, block_id + block.size, block)]
        for block_id in sorted(freed_ids, key=lambda block_id: -self.live[block_id].line):
            self.free_block(block_id)
        for first, last, block in remainders:
            if first < last:
                self.alloc_block(first, Block(last - first, 0, block.attributes, 0))

    def use_block(self, block_id: int, flag: int = 0) -> Block:
        block = self.live[block_id]
        if block.attributes & Attribute.PURGEABLE:
            self._emit_request(Op.USE, block, block_id, flag)
        return block

    def pin_block(self, block_id: int) -> None:
        block = self.use_block(block_id, Attribute.IMPLIED)
        block.pin_count += 1
        self.emit_event(Op.PIN, block.index)

    def unpin_block(self, block_id: int) -> None:
        block = self.live[block_id]
        if block.pin_count:
            block.pin_count -= 1
            self.emit_event(Op.UNPIN, block.index)
        elif not block.attributes & Attribute.EXISTING:  # whose initial pin count is unknown
            raise EventError("this block is not pinned")

    def set_purgeable(self, block_id: int, is_purgeable: int) -> None:
        block = self.use_block(block_id, Attribute.IMPLIED)
        self._remove_block(block_id)
        block.attributes &= ~Attribute.PURGEABLE
        block.attributes |= Attribute.PURGEABLE if is_purgeable else 0
        self._add_block(block_id, block)
        self.emit_event(Op.SET_PURGEABLE, block.index, is_purgeable != 0)

    def purge_block(self, block_id: int) -> None:
        block = self._remove_block(block_id)
        self.emit_event(Op.PURGE, block.index)
        if block.cache_key is None or block.cache_key in self._purged_by_key:
            self._purged_without_key.append(block)
            self.stream.unkeyed_purge_count += 1
        else:
            self._purged_by_key[block.cache_key] = block

    def add_bank(self, address: int, size: int, detail: int) -> None:
        if max(size, detail) > WORD_MAX:
            raise EventError(f"a bank's size and options may each be at most {WORD_MAX}")
        self.stream.bank_bytes += size
        self.emit_event(Op.BANK, 0, size, detail, address)

    def add_operation(self, name: str, value: int, block_id: int | None) -> None:
        if name not in OPERATIONS:
            raise EventError(f"unknown operation {name[:24]!r}")
        if (block_id is None) == (name in BLOCK_OPERATIONS):
            raise EventError(f"'o {name}' takes {'a' if block_id is None else 'no'} block")
        self._column_count += name == "column"
        if self._column_count > MAX_COLUMNS:
            raise EventError(f"a handle pool may have at most {MAX_COLUMNS} columns")
        op = Op.FIRST_OPERATION + OPERATIONS.index(name)
        if block_id is None:
            self.emit_event(op, 0, value)
        elif block_id in self.live or name != "pointers":  # a free also unlinks the pointers
            self.emit_event(op, self.live[block_id].index, value)
        if name == "item_size":
            self.stream.item_size = value
        elif name == "reset":
            for live_id in list(self.live):
                self.free_block(live_id)
