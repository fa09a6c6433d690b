"""`make map`."""

import re

import pytest
from commands import ROOT, SAMPLE_APP, run_failing_make, run_make
from tests_qemu.integration.support import expect_success, run

VENDOR_SCRIPT = """
MEMORY { FLASH (rx) : ORIGIN = 0x08000000, LENGTH = 64K
         RAM (rwx) : ORIGIN = 0x20000000, LENGTH = 20K }
_estack = ORIGIN(RAM) + LENGTH(RAM);
_Min_Stack_Size = 0x400;
SECTIONS {
    .text : { *(.text*) } > FLASH
    .data : { *(.data*) } > RAM AT > FLASH
    .bss : { *(.bss*) } > RAM
    ._user_heap_stack : { . += 0x200 + _Min_Stack_Size; } > RAM
}
"""
VENDOR_PROGRAM = (
    "char samples[3000]; int gains[25] = {1}; int _start(void) { return gains[*samples]; }"
)
STATIC_HEAP_PROGRAM = """
#include <kernel_mem/heap.h>
static char memory[5000];
int main(void)
{
    volatile char stack_buffer[1000];
    stack_buffer[0] = 1;
    return !km_heap_alloc(km_heap_init(memory, sizeof memory), 3000);
}
"""


def get_part_size(report, name):
    return int(
        re.search(rf"(?m)^  \S  {re.escape(name)}  .* ([\d,]+)$", report)[1].replace(",", "")
    )


def get_run_row(report, name):
    """Size, peak and slack."""
    row = re.search(rf"(?m)^  {name} .* 0x\w+ +(\S+) +(\S+) +(\S+) ", report.partition("From a")[2])
    return [int(cell.replace(",", "")) for cell in row.groups()]


def test_parts_match_linker_sizes():
    report = run_make("map", SAMPLE_APP, "STACK=4K", "ARENA=128K")
    sizes = expect_success(run("arm-none-eabi-size", "-A", "build/mps2-an386/app/sample_app.elf"))
    for name in (".text", ".rodata", ".data", ".bss"):
        assert re.search(rf"(?m)^\{name} +{get_part_size(report, name)} ", sizes)
    assert get_part_size(report, ".data, first values") == get_part_size(report, ".data")
    assert (get_part_size(report, "stack"), get_part_size(report, "arena")) == (4096, 128 << 10)
    assert re.search(r"Largest in ram\n(.*\n)*? +600  parser_memory", report)
    assert {len(bar) for bar in re.findall(r"(?m)^  \[(.*)\]$", report)} == {64}


def test_peaks_match_firmware_output():
    report, firmware = run_make("map", SAMPLE_APP), run_make("run", SAMPLE_APP)
    rows = re.findall(r"(?m)^stats (\w+) (\d+) (\d+) (\d+) (\d+)", firmware)
    assert len(rows) == 7
    for name, *cells in rows:
        total, used, free, peak = map(int, cells)
        assert get_run_row(report, name) == [total, peak, used + free - peak]
    assert f"stack {get_run_row(report, 'stack')[1]}\n" in firmware
    assert re.search(r"screen +buffer +0x\w+ +1,024\n", report)


@pytest.mark.parametrize(
    ("options", "ending"), [("ARGS=crash", "faulted"), ("ARGS=loop TIMEOUT=4", "stopped")]
)
def test_peaks_are_reported_after_fault_or_timeout(options, ending):
    report = run_make("map", SAMPLE_APP, *options.split())
    assert re.search(f"until the program.* {ending}", report)
    assert get_run_row(report, "objects")[1] > 5000


def test_vendor_firmware_is_shown_without_run(tmp_path, write_file):
    script, source = write_file("chip.ld", VENDOR_SCRIPT), write_file("main.c", VENDOR_PROGRAM)
    elf, map_file = tmp_path / "vendor.elf", tmp_path / "vendor.map"
    expect_success(
        run(
            "arm-none-eabi-gcc",
            "-nostdlib",
            "-T",
            script,
            source,
            "-o",
            elf,
            f"-Wl,-Map={map_file}",
        )
    )
    report = run_make("map", f"ELF={elf}")
    assert "RAM at 0x20000000: 4,636 of 20,480 bytes" in report
    assert [get_part_size(report, name) for name in ("stack", "heap")] == [1024, 512]
    assert "3,000  samples" in report
    assert "it starts at 0x8000000 and the board at 0x0" in report
    map_file.unlink()
    assert "ram at 0x20000000: 4,636 bytes" in run_make("map", f"ELF={elf}")


def test_firmware_on_picolibc_script_is_run(tmp_path, write_file):
    run_make("lib")
    elf = tmp_path / "vendor.elf"
    command = [
        *"arm-none-eabi-gcc -mcpu=cortex-m4 -mthumb -Ikernel_mem/include".split(),
        *"--specs=picolibc.specs --oslib=semihost --crt0=hosted -Wl,--defsym=__flash=0".split(),
        "-Wl,--defsym=__flash_size=256K,--defsym=__ram=0x20000000,--defsym=__ram_size=32K",
        *(write_file("main.c", STATIC_HEAP_PROGRAM), "build/mps2-an386/libkernel_mem.a", "-o", elf),
    ]
    expect_success(run(*command))
    report = run_make("map", f"ELF={elf}")
    assert "of 32,768 bytes" in report
    assert get_run_row(report, "memory")[1] == pytest.approx(3000, abs=16)
    assert get_run_row(report, "stack")[1] == pytest.approx(1100, abs=100)
    expect_success(run("arm-none-eabi-strip", elf))
    assert "needs its symbols" in run_make("map", f"ELF={elf}")


def test_released_allocators_keep_their_peaks():
    report = run_make("map")
    assert get_run_row(report, "heap")[1] > 4000
    assert get_run_row(report, "scratch")[1] > 0


def test_invalid_elf_file_is_rejected(write_file):
    run_make("firmware", SAMPLE_APP)
    image = (ROOT / "build/mps2-an386/app/sample_app.elf").read_bytes()
    for content in (b"", b"text", image[: len(image) // 2]):
        assert "not an ELF file" in run_failing_make("map", f"ELF={write_file('bad.elf', content)}")
    assert "No such file" in run_failing_make("map", "ELF=absent.elf")
