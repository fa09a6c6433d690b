"""Traces inside terminal logs, format 2's checksums, and other tools' logs."""

import json
import re

import pytest
from commands import ROOT
from tests_qemu.integration.support import expect_success, run

from km_tools import ToolError
from km_tools.logs import append_lines
from km_tools.stream import Op
from km_tools.trace import read_trace

LINES = ["allocator 0 heap packets bytes=4096", "a 0x100 40", "t", "a 0x130 200", "f 0x100", "end"]
EVENTS = [("ALLOC", 0, 40), ("FRAME", 0, 0), ("ALLOC", 1, 200), ("FREE", 0, 0)]
FORMAT_1 = "".join(f"{line}\n" for line in ["kernel_mem-trace 1", *LINES])
FORMAT_2 = append_lines(b"kernel_mem-trace 2 #ea93\n", LINES).decode()
# Each gives the log, and the number of lines that are skipped.
CAPTURES = {
    "clean": lambda text: (text, 0),
    "banner": lambda text: (f"=== log ===\nend of self-test\n{text}", 2),
    "trailing_text": lambda text: (f"{text}shutting down\na new day", 2),
    "reset_noise": lambda text: (b"\0\xff" + text.encode(), 0),
    "interleaved_printf": lambda text: (text.replace("\nt", "\nsensor ready\nt"), 1),
    "bracketed_timestamps": lambda text: (re.sub("(?m)^(?=.)", "[00:00:01.250] ", text), 0),
    "arduino_timestamps": lambda text: (re.sub("(?m)^(?=.)", "12:00:01.250 -> ", text), 0),
    "iso_timestamps": lambda text: (re.sub("(?m)^(?=.)", "2026-01-02T12:00:01Z ", text), 0),
    "colours_and_crlf": lambda text: (re.sub("(.+)", "\x1b[0;32m\\1\x1b[0m\r", text), 0),
}
# Every kind of line, as 0.1.0's recorder writes it.
RECORDED_BY_0_1_0 = """kernel_mem-trace 1
target pointer=4 alignment=8 enum=1 locks=0 debug=0 handles=32 speed=1 cache=1
allocator 0 reloc objects at=0x20004520 bytes=40960 count=64
allocator 1 double_stack level%20data at=0x20018520 bytes=4096
a 0x20018550 100 high
s 0x20018550 104
@ 0
a 0x80000001 100 align=64 compacting fixed extended
p 0x80000001
u 0x80000001
r 0x80000001 9000 to=- compacting
c 512 96
c all 0
a - 70000
f 0x80000001
t
end
"""


def list_events(path, index=0):
    stream = read_trace(path).streams[index]
    return [(Op(event.op).name, event.block, event.size) for event in stream.iterate_events()]


@pytest.mark.parametrize("text", [FORMAT_1, FORMAT_2], ids=["format_1", "format_2"])
@pytest.mark.parametrize("capture", CAPTURES)
def test_capture_reads_as_clean_trace(write_file, capsys, text, capture):
    log, skipped_count = CAPTURES[capture](text)
    assert list_events(write_file("log", log)) == EVENTS
    counts = re.findall(r"skipped as not events: (\d+)", capsys.readouterr().err)
    assert counts == [str(skipped_count)] * bool(skipped_count)


def test_format_1_from_version_0_1_0_is_read_completely(write_file, capsys):
    path = write_file("old.trace", RECORDED_BY_0_1_0)
    assert list_events(path, 1) == [("ALLOC", 0, 100), ("FREE", 0, 0), ("FRAME", 0, 0)]
    assert list_events(path) == [
        ("ALLOC", 0, 100), ("PIN", 0, 0), ("UNPIN", 0, 0), ("RESIZE", 0, 9000), ("COMPACT", 0, 512),
        ("COMPACT", 0, 2**32 - 1), ("ALLOC", 1, 70000), ("FREE", 0, 0), ("FRAME", 0, 0),
    ]  # fmt: skip
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    "log",
    [
        FORMAT_2.replace("\na 0x130", "\nworking...a 0x130"),
        FORMAT_2.replace("\nt", "\na sensor is ready\nf 0x100\nt"),
        re.sub("end #.*", "end", FORMAT_2),
    ],
    ids=["printf_without_newline", "text_like_events", "end_added_by_user"],
)
def test_format_2_is_separated_from_any_text(write_file, log):
    assert list_events(write_file("log", log)) == EVENTS


@pytest.mark.parametrize(
    ("pattern", "replacement", "message"),
    [
        (" 200", " 20", ":5: .*wrong checksum"),
        ("(?m)^t .*\n", "", ":4: .*wrong checksum"),
        ("(?m)^(t .*\n)", r"\1\1", ":5: .*wrong checksum"),
        ("200 #", "200", ":6: .*wrong checksum"),
        ("0x130", "0x1log message\n30", ":6: .*wrong checksum"),
        ("(?m)^end .*\n", "", "truncated"),
        ("^.*\n", "", "the start of this trace is missing"),
    ],
    ids=["digit", "missing", "repeated", "marker", "split", "no_end", "no_header"],
)
def test_format_2_corruption_is_an_error(write_file, pattern, replacement, message):
    with pytest.raises(ToolError, match=message):
        read_trace(write_file("log", re.sub(pattern, replacement, FORMAT_2)))


def test_malformed_event_in_format_1_log_is_an_error(write_file):
    with pytest.raises(ToolError, match=":5: .*not a whole number"):
        read_trace(write_file("log", FORMAT_1.replace("200", "2o0")))


def test_null_and_zero_size_calls_behave_as_in_libc(write_file):
    text = "f 0x0\nf (nil)\na 0x0 0\na 0x10 0\nr 0x0 64 to=0x20\nr 0x20 0 to=0x0\nf 0x10\n"
    assert list_events(write_file("log", text)) == [
        ("ALLOC", 0, 1), ("ALLOC", 1, 64), ("FREE", 1, 0), ("FREE", 0, 0),
    ]  # fmt: skip


def test_mtrace_output_is_converted(write_file):
    path = write_file(
        "mtrace.log",
        "= Start\n@ ./my app:[0x1100] + 0x5000 0x40\n"
        "@ /lib/libc.so.6:(strdup+1a)[0x1100] + 0x6000 0\n"
        "@ [0x1120] - 0x4000\n@ [0x1110] < 0x5000\n@ [0x1110] > 0x5100 0x80\n"
        "@ [0x1110] ! 0x5100 0x1000\n+ (nil) 0x2000\n@ [0x1120] - 0x5100\n= End\n",
    )
    assert list_events(path) == [
        ("ALLOC", 0, 64), ("ALLOC", 1, 1), ("RESIZE", 0, 128), ("RESIZE", 0, 4096),
        ("ALLOC", 2, 8192), ("FREE", 0, 0),
    ]  # fmt: skip
    trace = read_trace(path)
    assert trace.streams[0].refused_count == 2
    assert trace.format_sites()[1:3] == ["./my app:[0x1100]", "/lib/libc.so.6:(strdup+1a)[0x1100]"]


@pytest.mark.parametrize("line", ["@ [0xzz] + 0x5000 0x40", "@ [0x1100] + 0x5000"])
def test_malformed_mtrace_line_is_an_error(write_file, line):
    with pytest.raises(ToolError, match=":2: .*not an mtrace line"):
        read_trace(write_file("mtrace.log", f"= Start\n{line}\n"))


MTRACE_PROGRAM = """#include <mcheck.h>
#include <stdlib.h>
#include <string.h>
void *volatile block, *volatile null;
int main(int, char **arguments)
{
    void *early = block = malloc(8);
    mtrace();
    free(early), free(null);
    free(block = malloc(0));
    free(block = aligned_alloc(64, 128));
    block = realloc(block = calloc(2, 8), 0);
    block = realloc(null, 100);
    block = realloc(block, 5000);
    null = realloc(block, (size_t)1 << 60);
    null = malloc((size_t)1 << 60);
    block = strndup(arguments[0], 2);
    block = malloc(777);
    muntrace();
}
"""


def read_live_sites(log, elf):
    output = expect_success(run(ROOT / "tools/km", "report", log, "--json", "--elf", elf))
    (section,) = json.loads(output[output.index("{") :])["allocators"]
    return section, {row["bytes"]: row["site"] for row in section["live"]}


@pytest.mark.parametrize("linking", ["-pie", "-no-pie"])
def test_output_of_glibc_mtrace_gives_leaks_by_source_line(tmp_path, write_file, linking):
    source, program = write_file("main.c", MTRACE_PROGRAM), tmp_path / "my program"
    flags = "-std=gnu23", "-g", "-w", "-fno-builtin", "-fPIE", linking
    expect_success(run("gcc", *flags, source, "-o", program))
    log = tmp_path / "mtrace.log"
    expect_success(run(program, LD_PRELOAD="libc_malloc_debug.so.0", MALLOC_TRACE=str(log)))
    section, sites = read_live_sites(log, program)
    assert "libc.so" in sites.pop(3)
    assert sites == {5000: f"main ({source}:13)", 777: f"main ({source}:18)"}
    assert section["refused_in_recording"] == 2


def test_esp_idf_site_is_first_caller_outside_its_allocator(tmp_path, write_file):
    sources = [
        write_file("components/heap/heap_caps.c", "void heap_caps_malloc(void) {}\n"),
        write_file("main.c", "\nint main(void) {}\n"),
    ]
    expect_success(run("gcc", "-g", *sources, "-o", tmp_path / "elf"))
    symbols = dict(re.findall(r"(\w+) T (\w+)", expect_success(run("nm", tmp_path / "elf"))))
    callers = {name: int(address, 16) + 1 for address, name in symbols.items()}
    record = (
        "9 bytes (@ 0x3ffb0000) allocated CPU 0 ccount 0x0 caller {heap_caps_malloc:#x}:{main:#x}:"
    )
    log = write_file("monitor.log", record.format(**callers) + "\n")
    assert read_live_sites(log, tmp_path / "elf")[1] == {9: f"main ({sources[1]}:2)"}


ESP_IDF_DUMP = """====== Heap Trace: 4 records (100 capacity) ======
   100 bytes (@ 0x3ffb0000, Internal) allocated CPU 0 ccount 0x00000100 caller 0x400d1000:0x400d2000
freed by 0x400d1100:0x400d2000
  5000 bytes (@ 0x3f800000,    PSRAM) allocated CPU 1 ccount 0x00000200 caller 0x400d1200:0x400d2000
    32 bytes (@ 0x3ffb0100, Internal) allocated CPU 0 ccount 0x00000300 caller 0x400d1300:0x400d2000
freed by 0x400d1100:0x400d2000
    60 bytes (@ 0x3ffb0010, Internal) allocated CPU 0 ccount 0x00000400 caller 0x400d1000:0x400d2000
====== Heap Trace Summary ======
Mode: Heap Trace All
5060 bytes alive in trace (2/4 allocations)
total allocations: 4
"""
# RISC-V records no callers by default; IDF Monitor adds a line for each address that it decodes.
ESP_IDF_LOGS = {
    "xtensa": ESP_IDF_DUMP,
    "riscv": re.sub(" caller .*", "", re.sub(" caller .*\nfreed by .*", " freed", ESP_IDF_DUMP)),
    "monitor": ESP_IDF_DUMP.replace("2000\n", "2000\n0x400d2000: app_main at main.c:9\n\n"),
    "two_dumps": "I (10) boot\n" + 2 * ESP_IDF_DUMP,
}
SYSTEMVIEW_LEAK = (
    '[0.3] HEAP: Allocated 40 bytes @ 0x3ffb0100 from task "a" on core 1 by: {callers}\n'
)
SYSTEMVIEW_REPORT = f"=============== HEAP TRACE REPORT ===============\n{SYSTEMVIEW_LEAK}"
SYSTEMVIEW_OUTPUT = (
    '[0.0] HEAP: Freed bytes @ 0x3ffb0f00 from task "main" on core 0 by: {callers}\n'
    '[0.1] HEAP: Allocated 8 bytes @ 0x3ffb0000 from IRQ "SysTick" on core 0 by: {callers}\n'
    f"[0.2] LOG: ready\n{SYSTEMVIEW_LEAK}"
    '[0.4] HEAP: Freed bytes @ 0x3ffb0000 from task "main" on core 0 by: {callers}\n'
    f"{SYSTEMVIEW_REPORT}"
)


@pytest.mark.parametrize("log", ESP_IDF_LOGS)
def test_esp_idf_block_is_freed_when_its_memory_is_reused(write_file, capsys, log):
    path = write_file("monitor.log", ESP_IDF_LOGS[log])
    assert [stream.name for stream in read_trace(path).streams] == ["internal", "psram"]
    assert list_events(path) == [
        ("ALLOC", 0, 100), ("ALLOC", 1, 32), ("FREE", 0, 0), ("ALLOC", 0, 60), ("FREE", 1, 0),
    ]  # fmt: skip
    assert "upper bounds" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("callers", "site"),
    [
        ("0x400d1000:0x400d2000", "0x400d1000:0x400d2000"),
        ("\n/idf/components/heap/heap_caps.c:84\n/app/main.c:9\n/app/main.c:20\n", "/app/main.c:9"),
        ("", "unknown site"),
    ],
    ids=["addresses", "source_lines", "no_callers"],
)
def test_host_based_esp_idf_trace_is_converted(write_file, capsys, callers, site):
    path = write_file("events.log", SYSTEMVIEW_OUTPUT.format(callers=callers))
    assert list_events(path) == [("ALLOC", 0, 8), ("ALLOC", 1, 40), ("FREE", 0, 0)]
    assert read_trace(path).format_sites()[-1] == site
    assert "warning" not in capsys.readouterr().err
    path = write_file("report.log", SYSTEMVIEW_REPORT.format(callers=callers))
    assert list_events(path) == [("ALLOC", 0, 40)]
    assert "only the leaks" in capsys.readouterr().err


def test_truncated_esp_idf_dump_is_an_error(write_file):
    with pytest.raises(ToolError, match=":1: .*truncated"):
        read_trace(write_file("monitor.log", ESP_IDF_DUMP[:300]))


def test_overflowed_esp_idf_dump_is_an_error(write_file):
    note = "(NB: Internal Buffer has overflowed, so trace data is incomplete.)\n"
    with pytest.raises(ToolError, match="incomplete"):
        read_trace(write_file("monitor.log", ESP_IDF_DUMP + note))
