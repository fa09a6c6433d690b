"""`make trace` and `make fit`."""

import re
import shutil

import pytest
from commands import (
    ROOT,
    RV32_BUILD,
    SAMPLE_APP,
    SMALL_BUILD,
    TRACES,
    find_min_size,
    record_sample_app,
    run_failing_make,
    run_make,
)

from km_tools import plans
from km_tools.session import Session
from km_tools.target import Target
from km_tools.trace import read_trace

TWO_HEAPS = "allocator 0 heap one\na 1 8\nallocator 1 heap two\na 1 8\n"


def list_regions(report):
    return [(name, int(size)) for name, size in re.findall(r"(?m)^region (\w+) (\w+)", report)]


@pytest.fixture
def write_map(write_file):
    def write(sizes):
        text = "".join(f"region {name} {size}\n" for name, size in sizes.items())
        return f"MAP={write_file('fitted.conf', text)}"

    return write


@pytest.fixture
def run_fit(write_file):
    return lambda text, *options: run_make("fit", f"TRACE={write_file('trace', text)}", *options)


@pytest.mark.parametrize("options", [[], ["ARGS=late"]], ids=["from_init", "attached_late"])
def test_recommended_regions_suffice_and_70_percent_fails(
    tmp_path, sample_trace, write_map, options
):
    report = run_make(
        "fit", f"TRACE={record_sample_app(tmp_path, *options) if options else sample_trace}"
    )
    sizes = dict(list_regions(report))
    assert set(sizes) == {"objects", "library", "levels", "scratch", "bullets", "entities"}
    assert "It needs a capacity of 1;" in report
    run_make("run", SAMPLE_APP, write_map(sizes))
    # A frame allocator's existing blocks count towards one frame, which overestimates it.
    for name in sizes.keys() - ({"scratch"} if options else set()):
        smaller = {**sizes, name: sizes[name] * 7 // 10 // 8 * 8}
        assert "refused" in run_failing_make("run", SAMPLE_APP, write_map(smaller)), name


def test_game_runs_in_recommended_and_min_ram_but_not_less(tmp_path, write_file, write_map):
    trace = tmp_path / "game.trace"
    run_make("trace", f"TRACE={trace}")
    assert "FAILS" not in run_make("fit", "CHECK=1", f"TRACE={trace}")
    lines = run_make("fit", f"TRACE={trace}").partition("For memory.conf")[2].partition(":")[2]
    run_make("run", f"MAP={write_file('pasted.conf', lines)}")
    min_size = find_min_size(trace, "reloc")
    run_make("run", write_map({"heap": min_size}))
    run_failing_make("run", write_map({"heap": min_size - 8}))


M4, RV32 = "mps2-an386", "virt"


@pytest.mark.parametrize(
    ("board", "name", "allocator", "budget", "options"),
    [
        (M4, "lvgl", "heap", None, []),
        (M4, "lvgl", "reloc", None, []),
        (M4, "churn", "reloc", 4096, []),
        (M4, "lvgl", "heap", None, SMALL_BUILD),
        (RV32, "lvgl", "heap", None, RV32_BUILD),
        (RV32, "lvgl", "reloc", 1024, RV32_BUILD),
    ],
)
def test_board_has_same_threshold_and_failing_line(
    tmp_path, board, name, allocator, budget, options
):
    trace = read_trace(TRACES / f"{name}-1.trace.xz")
    target = Target(alignment=16, enum=4) if board == RV32 else Target()
    target = Target(cache=0, handles=32) if options == SMALL_BUILD else target
    (stream,) = trace.streams
    plan = plans.create_plan(stream, allocator, budget)
    options = [f"BOARD={board}", *options]
    min_size = find_min_size(trace.path, allocator, *options, f"BUDGET={budget or ''}")
    with Session(trace, target, tmp_path) as session:
        on_host = session.run_pass(plan, min_size - target.alignment)

    def find_failing_line(size):
        events = session.get_events_path(stream)
        arguments = f"{allocator} {plan.policy:d} {plan.budget} {plan.count} {size} {events}"
        output = run_make("run", "APP=tools/tests/on_board", f"ARGS={arguments}", *options)
        return int(output.split()[-1])

    assert find_failing_line(min_size) == 0
    assert on_host.size == 0
    assert find_failing_line(min_size - target.alignment) == on_host.failing_line


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a 1 32\na 2 32\nf 1\n", {"pool"}),
        ("a 1 8\na 2 9\na 3 500\nf 3\nf 2\n", {"stack"}),
        ("a 1 8\na 2 9\na 3 500\nf 1\nf 2\nf 3\nt\na 1 8\n", {"frame"}),
        ("a 1 32\nr 1 40\n", set()),
    ],
)
def test_only_suitable_allocators_are_listed(run_fit, text, expected):
    assert set(re.findall(r"(?m)^  (\w+) .*\d\.\d\d ", run_fit(text))) == {
        "heap",
        "reloc",
        *expected,
    }


def test_large_budget_needs_less_ram_than_no_compaction():
    report = run_make("fit", f"TRACE={TRACES}/churn-1.trace.xz", "ALLOCATOR=reloc")
    ratios = dict(re.findall(r"(?m)^ +(none|\d+K) +[\d,]+ +([\d.]+)$", report))
    assert float(ratios["8K"]) + 0.2 < float(ratios["none"])
    assert re.search(r"reloc .* 1,177 ", report)


def test_layout_comes_from_trace_unless_overridden(write_file):
    blocks = "".join(f"a {i} 20\n" for i in range(100))
    default_size = find_min_size(write_file("default", blocks), "pool")
    rv32 = write_file("rv32", f"target alignment=16 enum=4\n{blocks}")
    assert find_min_size(rv32, "pool") > default_size + 700
    assert find_min_size(rv32, "pool", "BOARD=microbit") == default_size


def test_trace_from_version_0_1_0_keeps_its_options(run_fit):
    target = "target pointer=4 alignment=8 enum=1 locks=0 debug=0 handles=32 speed=0 cache=0"
    report = run_fit(
        f"kernel_mem-trace 1\n{target}\nallocator 0 heap old bytes=512\na 0x10 8\nend\n"
    )
    assert "Target: 32-bit, 8-byte alignment, 32-bit handles, no heap cache." in report


def test_64_bit_layout_is_replayed(run_fit):
    assert "Target: 64-bit" in run_fit(
        "target pointer=8 alignment=16 enum=4\na 1 8\n", "RECORDING=1"
    )


def test_first_bank_is_sized_beside_recorded_banks(run_fit):
    text = "allocator 0 heap h bytes=4096\nb 0x8000 8192 0\na 1 7000\na 2 2000\n"
    report = run_fit(text, "ALLOCATOR=heap")
    assert "also given 8,192 bytes" in report
    assert 2000 < int(report.split()[-2]) < 2600


def test_handle_pool_of_format_1_is_checked_by_capacity(write_file):
    text = "kernel_mem-trace 1\nallocator 0 slots s bytes=64 count={}\na 1 12\na 2 24\nend\n"
    assert "fits" in run_make("fit", "CHECK=1", f"TRACE={write_file('trace', text.format(3))}")
    trace = write_file("trace", text.format(2))
    assert "FAILS at trace line 4" in run_failing_make("fit", "CHECK=1", f"TRACE={trace}")
    assert "line 4: 24 bytes" in run_make("report", f"TRACE={trace}")


def test_heap_frees_the_blocks_of_a_reset_that_it_cannot_play(run_fit):
    assert "fits" in run_fit(
        "allocator 0 heap h bytes=4096\na 1 3000\no reset 0\na 2 3000\n", "CHECK=1"
    )


def test_refused_request_counts_and_produces_warning(run_fit):
    report = run_fit("a 1 8\na - 5000\n", "ALLOCATOR=heap")
    assert "1 requests were refused" in report
    assert int(report.split()[-2]) > 5000


def test_region_names_are_distinct_and_reused_region_fits_largest(run_fit):
    allocators = [("level-data", 0, 1000), ("level_data", 8, 2000), ("level_data_2", 16, 3000)]
    allocators += [("reused", 24, 5000), ("reused", 24, 100), ("reused", 32, 4000)]
    text = "".join(
        f"allocator {i} stack {name} at={address}\na 1 {size}\n"
        for i, (name, address, size) in enumerate(allocators)
    )
    regions = [(name, size // 1100) for name, size in list_regions(run_fit(text))]
    assert regions == [
        ("level_data_3", 1), ("level_data", 2), ("level_data_2", 3), ("reused", 5), ("reused_2", 4)
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        ("a 1 8\na 2 8\nf 1\n", "fit ALLOCATOR=stack", "trace:3: a stack"),
        ("a 1 8\nlost 12\n", "fit", "trace:2: the recorder lost 12 events"),
        ("a 1 300000000\n", "fit", "no heap of up to 256M"),
        ("target alignment=3\na 1 8\n", "fit", "alignment is 3"),
        ("a 1 8\n", "fit ALLOCATOR=hep", "invalid choice: 'hep'"),
        ("a 1 8\n", "fit BUDGET=4Q", "'4Q' is not a size"),
        (TWO_HEAPS, "fit ALLOCATOR=heap", "REGION=: one, two"),
        (TWO_HEAPS, "fit REGION=three", "it has one, two"),
        ("a 1 8\na 2 300000000\n", "view", "trace:2: no reloc serves this request"),
        ("a 1 8\n", "view RAM=16", "can be initialised in 16 bytes"),
    ],
)
def test_invalid_request_reports_its_cause(write_file, text, arguments, message):
    assert message in run_failing_make(*arguments.split(), f"TRACE={write_file('trace', text)}")


def test_special_characters_in_paths_reach_each_tool(tmp_path):
    path = tmp_path / "-a b'c\"d $(shell touch made) `touch made`;#,%*\\ $HOME é"
    run_make("trace", SAMPLE_APP, f"TRACE={path}.trace")
    assert "region objects" in run_make("fit", f"TRACE={path}.trace")
    run_make("view", f"TRACE={path}.trace", f"HTML={path}.html")
    shutil.copy(ROOT / "build/mps2-an386/recording/app/sample_app.elf", f"{path}.elf")
    assert "objects" in run_make("map", f"ELF={path}.elf")
    run_make("trace", f"ELF={path}.elf", f"TRACE={path}.again")
    expected = {path.name + suffix for suffix in (".trace", ".html", ".elf", ".again")}
    assert {each.name for each in tmp_path.iterdir()} == expected
    assert not (ROOT / "made").exists()


@pytest.mark.parametrize("options", ["ARGS=crash", "ARGS=loop TIMEOUT=3"])
def test_crash_or_timeout_leaves_valid_trace(tmp_path, options):
    assert read_trace(record_sample_app(tmp_path, *options.split())).frame_count == 150


def test_firmware_without_recorder_gets_instructions():
    assert "km_trace_file_open" in run_failing_make("trace", "APP=examples/debugging")
