"""`make size`, and the call graph behind its stack depths."""

import pytest

from freestanding import M0
from km_tools import ToolError
from km_tools.size.call_graph import CallGraph
from km_tools.size.sizes import ALLOCATORS
from support import expect_success, make, run

CALL_CHAINS = """
static int leaf(void) { volatile char buffer[400]; return buffer[0] = 0; }
int shallow(void) { volatile char buffer[200]; return buffer[0] = 0; }
int top(void) { volatile char buffer[100]; return buffer[0] = shallow() + leaf(); }
int recursive(int n) { return n ? recursive(n - 1) : 0; }
int variable_frame(int n) { volatile char buffer[n]; return buffer[0] = 0; }
int external(void);
int calls_external(void) { return external(); }
"""


@pytest.fixture
def call_graph(tmp_path, write_file):
    expect_success(
        run(
            *M0.split(),
            "-fcallgraph-info=su",
            "-c",
            write_file("chains.c", CALL_CHAINS),
            cwd=tmp_path,
        )
    )
    return CallGraph([tmp_path / "chains.ci"])


def test_depth_is_that_of_the_deepest_chain(call_graph):
    assert call_graph.get_depth("top") in range(500, 560)


def test_stack_with_no_bound_gets_no_depth(call_graph):
    for function in ("recursive", "variable_frame", "calls_external"):
        with pytest.raises(ToolError, match="is recursive|frame is not known"):
            call_graph.get_depth(function)


def test_every_allocator_is_measured_and_has_no_static_ram():
    for settings in (["BOARD=microbit", "OPT=-Os"], ["BOARD=virt", "LOCKS=1"]):
        rows = [line.split() for line in expect_success(make("size", *settings)).splitlines()]
        sizes = {(row[0], row[1]): list(map(int, row[2:5])) for row in rows[2:]}
        for allocator in ALLOCATORS:
            (flash, _, stack), (all_flash, all_ram, all_stack) = (
                sizes[allocator, calls] for calls in ("basic", "all")
            )
            assert 100 < flash < all_flash and 0 < stack <= all_stack, allocator
            assert all_ram == 0
        # Only km_aligned_allocator() leads to functions by pointer; its resize is the deepest.
        by_pointer = [int(row[5]) for row in rows if row[0] == "aligned"]
        assert by_pointer[0] == 0 < by_pointer[1] < 256, by_pointer
