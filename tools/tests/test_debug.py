"""`make debug`. The firmware prints the library's own results, and gdb's must match them."""

import re
import shlex

import pytest
from commands import RV32_BUILD, SAMPLE_APP, SMALL_BUILD, run_failing_make, run_make

ALLOCATOR_NAMES = ("objects", "library", "levels", "scratch", "bullets", "entities", "parser")


def format_gdb_flags(*commands):
    options = [word for command in ("continue", *commands) for word in ("-ex", command)]
    return f"GDB_FLAGS={shlex.join(['--batch', *options])}"


def run_gdb(commands, *options):
    """Returns the firmware's output, and each command's."""
    script = [step for command in commands for step in (r"echo \n====\n", command)]
    output = run_make(
        "debug", SAMPLE_APP, format_gdb_flags("set may-call-functions off", *script), *options
    )
    firmware, *outputs = output.split("\n====\n")
    return firmware, dict(zip(commands, outputs, strict=True))


def compare_with_firmware(*options):
    commands = ["km list", "km check", *(f"km walk {name}" for name in ALLOCATOR_NAMES)]
    commands += ["km handle objects pinned", "print $block", "km handle objects stale"]
    firmware, outputs = run_gdb([*commands, "km handle entities entity"], *options)
    for name in ALLOCATOR_NAMES:
        expected_stats = re.search(rf"(?m)^stats {name} (.*)", firmware)[1].split()
        assert re.search(rf"(?m)^{name} .*", outputs["km list"])[0].split()[3:7] == expected_stats
        blocks = re.findall(rf"(?m)^block {name} (\S+) (\S+) (\S+)", firmware)
        assert blocks
        assert re.findall(r"(?m)^ *(0x\S+) +(\S+) +(\S+)", outputs[f"km walk {name}"]) == blocks
        assert re.search(rf"(?m)^{name} +\w+ +ok$", outputs["km check"])
    pinned, entity = re.findall(r"(?m)^(?:pinned|entity) (\S+)", firmware)
    assert re.search(rf"{pinned} +\d+ +pinned", outputs["km handle objects pinned"])
    assert pinned in outputs["print $block"]
    assert "stale" in outputs["km handle objects stale"]
    assert entity in outputs["km handle entities entity"]
    return firmware, outputs


@pytest.mark.parametrize(
    "options",
    [[], SMALL_BUILD, RV32_BUILD],
    ids=["default", "options_read_from_lto_image", "ram_above_2_gib"],
)
def test_crashed_target_matches_library_output(options):
    firmware, _ = compare_with_firmware("ARGS=crash", *options)
    assert "board_fault (" in firmware


def test_host_program_passes_check():
    _, outputs = run_gdb(["km check"], "BOARD=host", "OPT=-O0")
    assert set(re.findall(r"(?m)^(\w+) +\w+ +ok$", outputs["km check"])) > set(ALLOCATOR_NAMES)


def test_build_with_every_option_shows_allocation_sites():
    _, outputs = compare_with_firmware("ARGS=crash", "DEBUG=1", "LOCKS=1", "OPT=-O0")
    for name in ALLOCATOR_NAMES:
        assert re.search(r"live .* tools/tests/sample_app/main.c:\d+", outputs[f"km walk {name}"])


def test_corrupt_heap_is_reported_and_other_allocators_are_read():
    _, outputs = run_gdb(["km check", "km walk library", "km walk objects"], "ARGS=corrupt")
    assert re.search("library +heap +allocator is corrupt", outputs["km check"])
    assert "is corrupt" in outputs["km walk library"]
    assert "Check: ok" in outputs["km walk objects"]


def test_invalid_command_reports_its_error():
    messages = {
        "km walk objcts": "arena, objects, library",
        "km walk 0x20000000": "no allocator at 0x20000000",
        "km handle library 1": "has no handles",
        "km walk": "Usage: km walk ALLOCATOR",
    }
    output = run_failing_make("debug", SAMPLE_APP, format_gdb_flags(*messages))
    assert re.search(".*".join(messages.values()), output, re.DOTALL)
