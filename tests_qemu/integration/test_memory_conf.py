"""memory.conf and linker/firmware.ld, from the text to what the running firmware finds."""

from typing import NamedTuple

import pytest

from support import FIRMWARE, expect_failure, expect_success, make, run

REGIONS_APP = [f"APP={FIRMWARE}/regions", "ASSERTIONS=1"]
SECTIONS_APP = [f"APP={FIRMWARE}/sections", "ASSERTIONS=1"]
K = 1024
RAM, PSRAM = 0x20000000, 0x21000000
INITIAL_WORD = 0xA5A5A5A5

INVALID_MAPS = {
    "stak 2K": "conf:1: unknown keyword 'stak'; did you mean 'stack'?",
    "\narena 4Q": "conf:2: arena: '4Q' is not a number",
    "arena": "too few words",
    "stack 1000": "stack: 1000 is not a positive multiple of 16; try 1008",
    "stack 16": "start-up alone needs",
    "stack 32K": "stack: it does not fit in bank ram",
    "stack 16K": "make the stack (STACK=) smaller",
    "arena 15K": "arena: it does not fit",
    "arena 4095M": "arena: it does not fit",
    "arena 5000M": "too large",
    "bank bank 1K": "bank bank: it needs an address",
    "region heap 14K": "region heap (14336)",
    "region heap 4000M\nregion more 4000M": "region heap",
    "region heap 1K in rom": "unknown bank 'rom'; did you mean 'ram'?",
    "region heap 1K align 24": "no power of two",
    "region heap 1K aligned 32": "did you mean 'align'?",
    "region heap 1K in": "'in' needs a value",
    "region a-b 1K": "a name is letters",
    "region a 1K\nregion a 2K": "conf:2: region a: it is set twice",
    "region a rest\nregion b rest": "region a already takes the rest",
    "bank two 1K at 0x20001000": "bank two: it overlaps bank ram",
    "bank two 1K": "it needs an address",
    "bank two 1K at 0x30000004": "not a multiple of 256",
    "bank two 1M at 0xFFFF0000": "past the end of the address space",
    "bank two 1K at 0x30000000\nregion a 2K in two": "region a: it does not fit",
    "bank ram 16K at 0x20000000 unzeroed": "cannot be unzeroed",
    "flash 1K at 0": "do not fit in flash",
    "arena 1K".encode("utf-16"): "not UTF-8",
    "#" * 100_000: "not a memory map",
}


class Span(NamedTuple):
    address: int
    size: int
    first_word: int


@pytest.fixture
def make_with_map(write_file):
    def make_goal(goal, text, *settings):
        return make(goal, *REGIONS_APP, f"MAP={write_file('my map.conf', text)}", *settings)

    return make_goal


@pytest.fixture
def get_spans(make_with_map):
    def run_firmware(text, *settings):
        expect_success(make_with_map("firmware", text, *settings))
        lines = expect_success(make_with_map("run", text, *settings)).splitlines()
        return {name: Span(*map(int, numbers)) for name, *numbers in map(str.split, lines)}

    return run_firmware


@pytest.fixture
def filled_ram(write_file):
    """A setting that makes the emulator fill the start of both banks with INITIAL_WORD."""
    contents = write_file("ram.bin", b"\xa5" * 64 * K)
    loaders = "".join(f" -device loader,file={contents},addr={start}" for start in (RAM, PSRAM))
    return f"QEMU_FLAGS=-nic user,restrict=on{loaders}"


def test_by_default_the_arena_takes_all_that_data_and_the_stack_leave(get_spans):
    spans = get_spans("", "BOARD=microbit")
    assert spans["stack"][:2] == (RAM, 2 * K)
    assert spans["arena"].address - spans["bss"].address < 256
    assert spans["arena"].address + spans["arena"].size == RAM + 16 * K


def test_command_line_overrides_the_file(get_spans):
    spans = get_spans("stack 8K\narena 64K\n", "ARENA=48K", "STACK=2K")
    assert (spans["arena"].size, spans["stack"].size) == (48 * K, 2 * K)


def test_regions_get_their_sizes_alignment_and_banks(get_spans):
    spans = get_spans(
        "arena 64K\nregion last rest\nregion a 1000\nregion b 2K align 1K\n"
        "region far 1M in psram\nregion wide rest in psram align 4K\n"
    )
    assert (spans["a"].size, spans["b"].size) == (1000, 2 * K)
    assert spans["b"].address % K == 0
    assert spans["last"].address == spans["b"].address + 2 * K
    assert spans["last"].size > 59 * K
    assert spans["far"][:2] == (PSRAM, K * K)
    assert spans["wide"][:2] == (PSRAM + K * K, 15 * K * K)


def test_arena_and_the_stack_can_move_to_another_bank(get_spans):
    spans = get_spans(
        "bank psram 1M at 0x21000000\nstack 4K in psram\narena rest in psram\n"
        "region inner 1K\nregion fast 8K in ram\n"
    )
    assert spans["stack"].address == PSRAM
    assert spans["arena"][:2] == (PSRAM + 4 * K, K * K - 4 * K)
    assert spans["inner"].address > PSRAM
    assert spans["bss"].address < spans["fast"].address < RAM + K


@pytest.mark.parametrize(("option", "expected_word"), [("unzeroed", INITIAL_WORD), ("", 0)])
def test_start_up_zeroes_every_bank_but_an_unzeroed_one(
    get_spans, filled_ram, option, expected_word
):
    text = f"bank psram 1M at {PSRAM} {option}\nregion near 1K\nregion far 1K in psram\n"
    spans = get_spans(text, filled_ram)
    assert [spans[name].first_word for name in ("bss", "near", "far")] == [0, 0, expected_word]


@pytest.mark.parametrize("libc", ["picolibc", "newlib", "newlib-nano"])
def test_every_kind_of_section_is_initialised_and_outside_the_arena(filled_ram, libc):
    output = expect_success(make("run", *SECTIONS_APP, f"APP_LIBC={libc}", filled_ram))
    assert output.endswith(
        f"at reset: retained {INITIAL_WORD:x}\nzeros: 0 0 0\nvalues: 10 11 12 13 14 15 16 17\n"
    )


def test_lld_lays_out_every_kind_of_section(filled_ram):
    output = expect_success(make("run", *SECTIONS_APP, "CLANG=1", "OPT=-O0", filled_ram))
    assert output.endswith("zeros: 0 0 0\nvalues: 10 11 12 13 14 15 16 17\n")


def test_regions_that_pass_the_link_also_fit_at_run_time(make_with_map, get_spans):
    regions = "region a 1000\nregion b 24 align 256\nregion c 8\n"
    message = expect_failure(make_with_map("firmware", regions, "ARENA=1K"), "region a (1000)")
    required_size = int(message.split("it needs ")[1].split()[0])
    assert get_spans(regions, f"ARENA={required_size}")["c"].size == 8


def test_byte_order_mark_crlf_and_other_number_forms_are_accepted(get_spans):
    text = "\ufeffarena\t48kB  # caf\u00e9\r\n\r\n  region a 0x400"
    assert get_spans(text) == get_spans("arena 48K\nregion a 1K\n")


@pytest.mark.parametrize("text", INVALID_MAPS, ids=range(len(INVALID_MAPS)))
def test_each_mistake_is_named(make_with_map, text):
    expect_failure(make_with_map("firmware", text, "BOARD=microbit"), INVALID_MAPS[text])


def test_error_in_an_override_names_the_override():
    process = make(*REGIONS_APP, "BOARD=microbit", "ARENA=48K")
    expect_failure(process, "ARENA=48K: arena: it does not fit")


def test_missing_region_stops_the_program_with_its_name():
    expect_failure(make("run", *REGIONS_APP, "ARGS=haep"), "'haep' is not among the regions")


@pytest.mark.parametrize("name", ["memory.ld", "memory.c"])
def test_generator_does_not_overwrite_its_input(write_file, tmp_path, name):
    text = "flash 1M at 0\nbank ram 64K at 0x20000000\nstack 1K\narena rest\n"
    path = write_file(name, text)
    command = ["/usr/bin/python3", "-m", "km_tools.linker_script", "--output", tmp_path, path]
    expect_failure(run(*command, PYTHONPATH="tools"), "is also an input")
    assert path.read_text() == text
