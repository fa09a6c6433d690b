"""Finds the public calls in the headers, and names those that the benchmarks leave out."""

import re
from collections.abc import Iterator
from pathlib import Path

from .report import Report

HEADERS = Path(__file__).resolve().parents[3] / "kernel_mem" / "include" / "kernel_mem"

# A call is public if it follows a /** comment, other than a Doxygen command such as @cond, with no
# empty line between.
COMMENT_AND_CODE = re.compile(r"(?ms)^/\*\* (?!@)(.*?)\*/\n(.*?)(?:\n\n|\n\{|(?=\n/\*\*))")
DECLARATION = re.compile(r"^(?!typedef)(?:#define |\w[\w ]*[ *])(km_\w+)\(([^)]*)\)", re.MULTILINE)
CONSTANT_COST = re.compile(r"constant cost|cost:? +constant[.,;]", re.IGNORECASE)

# Typed calls are listed in comments as name_CALL(), and are counted as HEADER_CALL.
TYPED_CALL = re.compile(r"\bname_(\w+)\(")
ROW_PREFIXES = {
    "container": ("array", "deque", "priority_queue", "hash_map", "ordered_map"),
    "sort": ("items",),
}

# Only some builds or CPUs have the first three. The fourth would take the harness's own arena,
# and the last does not return.
EXEMPT_CALLS = {
    "km_base_set_lock",
    "km_recorder_set_lock",
    "km_spin_lock_init",
    "km_arena_init_linked",
    "km_assert_fail",
}


def find_public_calls(header: Path) -> Iterator[tuple[str, bool]]:
    """Each call's name, and whether its comment says that its cost is constant."""
    text = header.read_text(encoding="utf-8")
    for comment, code in COMMENT_AND_CODE.findall(text):
        for name, parameters in DECLARATION.findall(code):
            if not parameters.endswith("site") or not name.endswith("_at"):
                yield name, bool(CONSTANT_COST.search(comment))
    for call in TYPED_CALL.findall(text):
        yield from (
            (f"{prefix}_{call}", False) for prefix in ROW_PREFIXES.get(header.stem, [header.stem])
        )


def find_omissions(report: Report, has_large_sizes: bool) -> list[str]:
    """`has_large_sizes` is false if the board lacks the RAM for some flatness checks."""
    measured_calls = {row.partition("/")[0] for row in report.rows}
    flat_calls = {large.partition("/")[0] for _, large in report.flat_pairs}
    calls = dict(
        call for header in sorted(HEADERS.glob("*.h")) for call in find_public_calls(header)
    )
    return [
        f"{name}: it is documented as constant, but has no flatness check"
        if name in measured_calls
        else f"{name}: it is public, but has no row"
        for name, is_constant in calls.items()
        if name not in (flat_calls if is_constant and has_large_sizes else measured_calls)
        and name not in EXEMPT_CALLS
    ]
