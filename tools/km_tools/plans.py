"""Selects the allocators that could serve a stream, and how each is called."""

from dataclasses import dataclass, replace
from enum import IntEnum

from .stream import Op, Stream
from .text import format_size

ALLOCATORS = ("heap", "reloc", "pool", "stack", "double_stack", "frame")
MAX_BYTES = 256 << 20  # as in replay/main.c
DEFAULT_BUDGET = 4096
MAX_BUFFERS = 256
MAX_SUGGESTED_BUFFERS = 4


class Policy(IntEnum):
    """Mirrors compaction_policy in replay/replay.h."""

    RECORDED = 0
    COMPACTING = 1
    STEPS = 2


@dataclass(frozen=True)
class Plan:
    """An allocator to replay a stream on, and how it is called."""

    stream: Stream
    allocator: str
    count: int = 0  # a relocatable heap's max_blocks, a frame allocator's buffers, or a capacity
    policy: Policy = Policy.RECORDED
    budget: int = 0

    @property
    def is_recorded_kind(self) -> bool:
        """Whether the stream's options, banks and operations apply."""
        return self.stream.kind in ("", self.allocator)

    def describe_calls(self) -> str:
        if self.allocator == "frame":
            return f"{self.count} buffer{'s' * (self.count > 1)}"
        if self.allocator != "reloc":
            return ""
        if self.policy == Policy.RECORDED:
            return "calls as recorded"
        if self.policy == Policy.COMPACTING:
            return f"_compacting calls, steps of {format_size(self.budget)}"
        return f"steps of {format_size(self.budget)} alone" if self.budget else "no compaction"


def get_allocator(stream: Stream) -> str:
    """The allocator that stands for the recorded one. A km_aligned has no memory of its own."""
    return "heap" if stream.kind in ("", "aligned") else stream.kind


def get_default_budget(stream: Stream) -> int:
    """4 KiB a frame, or about an eighth of a small heap."""
    return min(DEFAULT_BUDGET, 1 << max(6, (stream.peak_bytes // 8).bit_length() - 1))


def get_handle_count(stream: Stream) -> int:
    """A refused request needs a handle too, but a purged block, which keeps its index, does not."""
    return min(stream.block_count, stream.peak_blocks + 1)


def get_peak_item_count(stream: Stream) -> int:
    """For a handle pool. Format 1 has no item size, so the smallest request is one item."""
    return stream.peak_bytes // (stream.item_size or min(filter(None, stream.get_column("size"))))


def get_recorded_size(stream: Stream) -> int:
    """0 if it is unknown. Format 1 lacks the options that a handle pool's size depends on, so that
    gets a size in which only its capacity can fail."""
    if stream.kind != "slots" or stream.item_size:
        return stream.properties.get("bytes", 0)
    item_count = max(get_peak_item_count(stream), 1)
    capacity = stream.properties.get("count") or item_count
    return min(capacity * (stream.peak_bytes // item_count + 64) + 1024, MAX_BYTES)


def create_recorded_plan(stream: Stream, allocator: str, budget: int | None) -> Plan:
    """As create_plan(), but a relocatable heap keeps its max_blocks even if that is too small."""
    plan = create_plan(stream, allocator, budget)
    if allocator == stream.kind == "reloc" and stream.properties.get("count"):
        return replace(plan, count=min(stream.properties["count"], MAX_BYTES))
    return plan


def create_plan(stream: Stream, allocator: str, budget: int | None = None) -> Plan:
    """A recorded relocatable heap is called as recorded, unless `budget` selects steps alone."""
    count = stream.properties.get("count", 0) if stream.kind == allocator else 0
    if allocator == "frame":
        count = min(count or _get_max_lifetime(stream), MAX_BUFFERS)
    elif allocator == "slots":
        count = count or get_peak_item_count(stream)
    elif allocator == "reloc":
        # The result must hold for the firmware as it is, with its own max_blocks.
        count = max(min(count, MAX_BYTES), get_handle_count(stream))
        if budget is not None:
            return Plan(stream, allocator, count, Policy.STEPS, budget)
        if stream.kind != "reloc":
            return create_compacting_plan(stream)
    return Plan(stream, allocator, count)


def create_compacting_plan(stream: Stream) -> Plan:
    count, budget = get_handle_count(stream), get_default_budget(stream)
    return Plan(stream, "reloc", count, Policy.COMPACTING, budget)


def list_candidates(stream: Stream, has_frames: bool) -> list[str]:
    """The allocators to replay, the recorded one first; a name may repeat. The replay may still
    exclude one."""
    candidates = [stream.kind] * (stream.kind in ALLOCATORS or stream.item_size > 0)
    candidates += ["heap", "reloc"]
    ops = stream.get_column("op")
    if Op.RESIZE not in ops and not stream.has_purgeable_blocks:
        candidates.append("stack")
        sizes = zip(ops, stream.get_column("size"), strict=True)
        max_size = max(size for op, size in sizes if op == Op.ALLOC)
        if max_size * stream.peak_blocks <= 2 * stream.peak_bytes:
            candidates.append("pool")
        if has_frames and _get_max_lifetime(stream, MAX_SUGGESTED_BUFFERS) <= MAX_SUGGESTED_BUFFERS:
            candidates.append("frame")
    return candidates


def _get_max_lifetime(stream: Stream, limit: int = MAX_BUFFERS) -> int:
    """The longest lifetime of a block, in frames up to the last that allocates during it. Returns
    early with a value over `limit`."""
    first_frames: dict[int, int] = {}  # by block, oldest first
    frame, lifetime, measured_frame = 0, 1, -1
    for op, block in zip(stream.get_column("op"), stream.get_column("block"), strict=True):
        if op == Op.FRAME:
            frame += 1
        elif op == Op.FREE:
            del first_frames[block]
        elif op == Op.ALLOC:
            first_frames.pop(block, None)
            first_frames[block] = frame
            if measured_frame != frame:
                lifetime = max(lifetime, frame - next(iter(first_frames.values())) + 1)
                measured_frame = frame
            if lifetime > limit:
                break
    return lifetime
