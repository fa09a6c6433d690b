"""Print the longest paths through the heap's alloc and free in an Arm image, in instructions.

usage: heap_paths.py OBJDUMP IMAGE

Every branch is taken as able to go either way, so a figure is an upper bound that no input need
reach. The only loop on these paths is the search of a free list; any other is an error.
"""

import math
import re
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import NamedTuple

# Where the covered paths end: requests that the first bank cannot serve, and extended blocks.
EXCLUDED_FUNCTIONS = ("finish_with_last_resort", "km_heap_free_checked")
SEARCH_FUNCTIONS = ("km_heap_alloc", "km_heap_alloc_slow", "km_bank_allocate")
POLICY_HEADER = Path(__file__).resolve().parents[2] / "kernel_mem/src/heap/heap_policy.h"

# A line of the listing, such as `00008010 <function.part.0+0x4> push {r4}`.
INSTRUCTION = re.compile(r"^(\w+) <([^.+>]+)\S* (.*)", re.MULTILINE)
ENTRY_POINT = re.compile(r"^(\w+) <(\w+)>", re.MULTILINE)
BRANCH = re.compile(
    r"((?P<always>b)|(?P<call>bl)|b(eq|ne|cs|cc|mi|pl|vs|vc|hi|ls|ge|lt|gt|le)|cbn?z)(\.[nw])?"
    r"\s(r\d, )?(?P<target>\w+) <"
)
RETURN = re.compile(r"bx\slr|(pop|ldmia)(\.w)?\s.*pc}|ldr(\.w)?\spc,")


class Instruction(NamedTuple):
    function: str
    successors: list[int]  # Where control can go next, stepping over a call.
    callee: int | None


Code = dict[int, Instruction]  # By address.


@cache
def read_search_limit() -> int:
    match = re.search(r"KM_HEAP_FIT_SEARCH_LIMIT = (\d+)", POLICY_HEADER.read_text())
    if not match:
        sys.exit(f"{POLICY_HEADER} does not define KM_HEAP_FIT_SEARCH_LIMIT")
    return int(match[1])


def parse_disassembly(listing: str) -> Code:
    code: Code = {}
    next_address = 0
    for address, function, text in reversed(INSTRUCTION.findall(listing)):
        successors, callee = [next_address], None
        if RETURN.match(text) or function in EXCLUDED_FUNCTIONS:
            successors = []
        elif branch := BRANCH.match(text):
            target = int(branch["target"], 16)
            if branch["call"]:
                callee = target
            else:
                successors = [target] if branch["always"] else [target, next_address]
        next_address = int(address, 16)
        code[next_address] = Instruction(function, successors, callee)
    return code


def find_back_edges(code: Code, entry_point: int) -> set[tuple[int, int]]:
    """The edges that close a loop, by depth-first search."""
    back_edges = set()
    visited = set()

    def visit(address: int, path: set[int]) -> None:
        visited.add(address)
        function, successors, _ = code[address]
        for successor in successors:
            if successor in path:
                if function not in SEARCH_FUNCTIONS:
                    sys.exit(f"{function} has a loop with no known bound at {address:#x}")
                back_edges.add((address, successor))
            elif successor not in visited:
                visit(successor, path | {successor})

    visit(entry_point, {entry_point})
    return back_edges


def measure_longest_path(code: Code, entry_point: int) -> float:
    back_edges = find_back_edges(code, entry_point)

    @cache
    def measure_from(address: int, loop_header: int, iteration: int) -> float:
        """The most instructions to a return, in `iteration` of the loop at `loop_header`."""
        function, successors, callee = code[address]
        if function in EXCLUDED_FUNCTIONS or iteration > read_search_limit():
            return -math.inf
        lengths = (
            measure_from(successor, successor, iteration + 1 if successor == loop_header else 2)
            if (address, successor) in back_edges
            else measure_from(successor, loop_header, iteration)
            for successor in successors
        )
        call_length = measure_longest_path(code, callee) if callee else 0
        return 1 + call_length + max(lengths, default=0)

    return measure_from(entry_point, 0, 1)


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    sys.setrecursionlimit(10_000)
    command = [sys.argv[1], "-d", "--prefix-addresses", sys.argv[2]]
    listing = subprocess.check_output(command, text=True)
    code = parse_disassembly(listing)
    entry_points = {name: int(address, 16) for address, name in ENTRY_POINT.findall(listing)}
    for root in ("km_heap_alloc", "km_heap_free"):
        print(f"{root}: at most {measure_longest_path(code, entry_points[root]):.0f} instructions")


if __name__ == "__main__":
    main()
