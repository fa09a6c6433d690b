"""Searches for the memory size that a replay needs.

The search is exponential, then binary. Success is not monotonic in the size: a few more bytes can
put a block in a different free block and make a later request fail.
"""

from .plans import MAX_BYTES, Plan
from .session import PassResult, Session

CHECKED_PERCENT = 4
ADDRESS_COUNT = 6


def find_minimum(session: Session, plan: Plan, check_count: int = 4) -> PassResult:
    """The pass at the minimum size that succeeds, as do `check_count` sizes in the CHECKED_PERCENT
    above it. If there is no such size, a pass that fails."""
    alignment = session.target.alignment

    def round_down(size: int) -> int:
        return size - size % alignment

    def find_threshold(failing: int, stride: int) -> PassResult:
        """The pass at a size above `failing` that succeeds while the next smaller one fails."""
        size = min(round_down(failing + stride) + alignment, MAX_BYTES)
        result = session.run_pass(plan, size)
        if not (result.size or result.is_unsupported or size == MAX_BYTES):
            return find_threshold(size, 2 * stride)
        while result.size - failing > alignment:
            middle = round_down((failing + result.size) // 2)
            if (attempt := session.run_pass(plan, middle)).size:
                result = attempt
            else:
                failing = middle
        return result

    def find_failure_above(size: int) -> int:
        """The largest checked size that fails, or 0."""
        extras = (
            size * CHECKED_PERCENT * (i + 1) // (100 * check_count) for i in range(check_count)
        )
        for candidate in sorted({round_down(size + extra) for extra in extras}, reverse=True):
            if size < candidate <= MAX_BYTES and not session.run_pass(plan, candidate).size:
                return candidate
        return 0

    bank_bytes = plan.stream.bank_bytes if plan.is_recorded_kind else 0
    lower_bound = max(plan.stream.peak_unpurgeable_bytes - bank_bytes, 1)
    result = find_threshold(round_down(lower_bound - 1), lower_bound // 16 + 1)
    while failing := find_failure_above(result.size):
        result = find_threshold(failing, failing // 512 + 1)
    return result


def find_safe_size(session: Session, plan: Plan, size: int, step: int) -> int:
    """Rounds `size` up to a multiple of `step` that succeeds at ADDRESS_COUNT addresses, because
    editing a memory map moves its regions. Returns 0 if there is none."""
    stride = 21 * session.target.alignment  # an odd multiple varies both low and high bits
    size = min(size + -size % step, MAX_BYTES)
    while size <= MAX_BYTES:
        if all(session.run_pass(plan, size, i * stride).size for i in range(ADDRESS_COUNT)):
            return size
        size += step * (1 + size // step // 100)
    return 0
