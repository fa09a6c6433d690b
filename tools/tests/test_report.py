"""`make report`, allocation sites, `make fit CHECK=1` and cache sizing."""

import json
import re

import pytest
from commands import ROOT, SAMPLE_APP, find_min_size, record_sample_app, run_failing_make, run_make

from km_tools.trace import read_trace

# The blocks of "keep" separate the free space that those of "temporary" leave.
FRAGMENTING = (
    "allocator 0 heap packets bytes=8192\nsite 1 keep a.c 1\nsite 2 temporary b.c 2\n"
    "a 1 2500 site=2\na 2 600 site=1\nt\na 3 2500 site=2\na 4 700 site=1\nt\nf 1\nf 3\nt\n"
    "a - 4500 site=0x30\nt\n"
)
KEEP, TEMPORARY = "keep (a.c:1)", "temporary (b.c:2)"
LEAKING_PROGRAM = """#include "km_freertos.h"
#include "km_malloc.h"
#include "trace_file.h"
#include <cstdlib>
extern "C" void *pvPortMalloc(size_t), *pvPortCalloc(size_t, size_t);
void *volatile block;
int main()
{
    static char memory[KM_RECORDER_BYTES(2, 8)];
    km_recorder *recorder = km_recorder_init(memory, sizeof memory, 2);
    km_trace_file_open(recorder, KM_TRACE_FILE);
    km_recorder_watch(recorder, km_heap_base(km_malloc_heap()), "libc", 0, 0);
    km_recorder_watch(recorder, km_heap_base(km_freertos_heap()), "rtos", 0, 0);
    block = std::malloc(3001);
    block = new char[2001];
    block = pvPortMalloc(1001);
    block = pvPortCalloc(1, 501);
    block = pvPortMalloc(9001);
    km_recorder_finish(recorder);
}
"""
SAMPLE_APP_SOURCE = (ROOT / "tools/tests/sample_app/main.c").read_text().splitlines()


def read_sections(trace, *options):
    return json.loads(run_make("report", f"TRACE={trace}", "JSON=1", *options))["allocators"]


def list_values(rows):
    return [tuple(row.values()) for row in rows]


def test_json_has_live_blocks_sites_growth_and_failures(write_file):
    trace = write_file("trace", FRAGMENTING)
    (section,) = read_sections(trace, "GROWTH=1-3")
    assert list_values(section["live"]) == [(KEEP, 1300, 2)]
    assert list_values(section["sites"]) == [
        (TEMPORARY, 5000, 2, 5000, 1.5),
        (KEEP, 1300, 2, 1300, 3.5),
    ]
    assert list_values(section["growth"]) == [(KEEP, 700, 1), (TEMPORARY, -2500, -1)]
    (failure,) = section["failures"]
    assert (failure["line"], failure["site"], failure["reason"]) == (13, "0x30", "fragmented")
    assert failure["largest_free"] < 4500 < failure["free"]
    assert [(block["site"], block["line"]) for block in failure["blocking"]] == [(KEEP, 5)]
    (section,) = read_sections(trace, "LINE=7")
    assert list_values(section["live"]) == [(TEMPORARY, 5000, 2), (KEEP, 600, 1)]


def test_blocks_that_separate_free_space_lie_in_one_bank(write_file):
    """Block 1 is smaller, but the free space around it is in two banks."""
    text = "allocator 0 heap h bytes=1024\nb 0x8000 2048 0\na 9 600\na 1 100\na 2 900\na 3 400\n"
    (section,) = read_sections(write_file("trace", f"{text}f 9\nf 2\na - 1200\n"))
    assert [block["size"] for block in section["failures"][0]["blocking"]] == [400]


def test_every_failure_of_many_is_explained(write_file):
    trace = write_file("trace", FRAGMENTING + "a - 4500\n" * 1500)
    first, *_, last = failures = read_sections(trace)[0]["failures"]
    assert len(failures) == 1501
    assert (last["largest_free"], last["blocking"]) == (first["largest_free"], first["blocking"])
    assert "and 1,481 more" in run_make("report", f"TRACE={trace}")


def test_text_report_explains_failure(write_file):
    report = run_make("report", f"TRACE={write_file('trace', FRAGMENTING)}")
    assert re.search(r"Live at the end\n.*\n +1,300 +2  keep \(a.c:1\)\n", report)
    assert re.search(
        r"line 13: 4,500 bytes for 0x30: fragmented.*\n.*\n.*\n.* 600 +5  keep", report
    )


@pytest.mark.parametrize(
    "options", [[], ["BOARD=host", "OPT=-O1", "SANITIZE="]], ids=["cortex_m4", "host"]
)
def test_every_allocator_is_reported_with_its_source_lines(tmp_path, sample_trace, options):
    sections = read_sections(record_sample_app(tmp_path, *options) if options else sample_trace)
    assert len(sections) == 6
    for section in sections:
        assert section["sites"]
        assert section["failure_count"] == 0
        for row in section["sites"]:
            line = int(re.fullmatch(r"\w+ \(tools/tests/sample_app/main.c:(\d+)\)", row["site"])[1])
            assert re.search(
                rf"km_{section['kind']}_\w*(alloc|resize)", SAMPLE_APP_SOURCE[line - 1]
            ), row


def test_elf_resolves_sites_of_serial_capture_and_wrong_elf_is_rejected(tmp_path, write_file):
    recorded = record_sample_app(tmp_path)  # so that the ELF file is this recording's
    capture = write_file("capture", recorded.read_text().partition("\nsite ")[0] + "\nend\n")
    assert not read_trace(capture).sites
    elf = "build/mps2-an386/recording/app/sample_app.elf"
    assert read_sections(capture, f"ELF={elf}") == read_sections(recorded)
    run_make("firmware", SAMPLE_APP)
    output = run_failing_make(
        "report", f"TRACE={capture}", "ELF=build/mps2-an386/app/sample_app.elf"
    )
    assert "is not the build that recorded" in output


def test_check_fails_when_region_is_too_small(write_file):
    trace = write_file("trace", "allocator 0 heap packets bytes=8192\na 1 3000\na 2 3000\n")

    def get_arguments(size):
        memory_map = write_file("memory.conf", f"region packets {size}\n")
        return "fit", "CHECK=1", f"TRACE={trace}", f"MAP={memory_map}"

    assert re.search("packets +7,168 +.*memory.conf:1 +fits", run_make(*get_arguments("7K")))
    assert "FAILS at trace line 3" in run_failing_make(*get_arguments("5K"))


def test_region_in_another_bank_does_not_grow_arena(write_file):
    trace = write_file("trace", "allocator 0 heap zone bytes=1024\na 1 3000\n")
    options = "fit", "APP=examples/heap", f"TRACE={trace}"
    assert "arena rest" in run_make(*options)
    report = run_make(*options, f"MAP={write_file('memory.conf', 'region zone 1K in psram')}")
    assert re.search(r"region zone \d+ in psram", report)
    assert "arena rest" not in report
    report = run_make(
        "fit", f"TRACE={trace}", f"MAP={write_file('only.conf', 'region zone 1K in psram')}"
    )
    assert re.search(r"region zone \d+ in psram", report)


def test_cache_is_sized_by_unpurgeable_data_and_misses(write_file):
    """Eight assets are used in turn, five times, and the recording had space for four."""
    lines = ["allocator 0 reloc zone bytes=32768 count=16", "a 100 10000"]
    for use in range(40):
        lines += [f"x {(use - 4) % 8}"] * (use >= 4)
        lines += [f"k {use % 8}", f"a {use % 8} 5000 compacting extended purgeable", "t"]
    trace = write_file("trace", "\n".join(lines) + "\n")
    report = run_make("fit", f"TRACE={trace}", "ALLOCATOR=reloc")
    assert "Non-purgeable data peaks at 10,000 bytes" in report
    assert re.search(r"calls as recorded +[\d,]+ +1\.[56]\d ", report)
    assert 15000 < int(report.split()[-2]) < 16500
    assert re.search(r"32,768 +32 +160,000  as recorded", report)
    trace.write_text(trace.read_text().replace("32768", "65536"))
    assert re.search(r"65,536 +0 +0  as recorded", run_make("fit", f"TRACE={trace}"))


def test_frame_allocator_resizes_its_newest_block_in_place(write_file):
    growth = "".join(f"s 0x100 {size}\na 0x100 {size + 1000}\n" for size in (1000, 2000, 3000))
    trace = write_file("trace", f"allocator 0 frame scratch count=1\na 0x100 1000\n{growth}t\n")
    assert 4000 < find_min_size(trace, "frame") < 4200


def test_leaks_through_malloc_new_and_freertos_have_their_callers_lines(tmp_path, write_file):
    source = write_file("leaking/main.cpp", LEAKING_PROGRAM)
    mock = "tests_qemu/integration/adapters/freertos_mock"
    adapters = "$(addprefix kernel_mem/adapters/,malloc.c new.cpp freertos.c)"
    write_file(
        "leaking/app.mk", f"APP_SOURCES := {adapters} {mock}/mock.c\nAPP_FLAGS := -I{mock}\n"
    )
    run_make("trace", f"APP={source.parent}", f"TRACE={tmp_path}/trace")
    libc, rtos = read_sections(tmp_path / "trace")
    sites = {row["bytes"]: row["site"] for row in libc["live"] + rtos["live"]}
    sites |= {row["size"]: row["site"] for row in rtos["failures"]}
    for line, size in enumerate([3001, 2001, 1001, 501, 9001], 14):
        assert sites[size] == f"main ({source}:{line})"
