"""A replay at the recorded size has the firmware's addresses and failures."""

import re
import subprocess
from bisect import bisect_right
from itertools import accumulate

import pytest
from commands import ROOT, run_make
from tests_qemu.integration.support import expect_success, run

from km_tools.elf import Firmware
from km_tools.emulator import Emulator
from km_tools.history import replay_history
from km_tools.session import Session
from km_tools.stream import Attribute, Op
from km_tools.target import read_target
from km_tools.trace import read_trace

BUILD = "build/mps2-an386/recording"
EXAMPLES = sorted({f"examples/{path.parent.name}" for path in ROOT.glob("examples/*/main.c*")})
WRAPPED = (
    r"km_(?:(?:arena|heap|reloc|stack|double_stack|frame|pool|slots)_init|recorder_(?:init|end_))"
)
SKIPPED_STATUS = 77  # BOARD_EXIT_SKIPPED


@pytest.fixture(scope="module")
def images():
    """Links record_all.c into every example, and into the application that makes every call."""
    run_make("lib", "RECORDING=1")
    symbols = expect_success(run("arm-none-eabi-nm", f"{BUILD}/libkernel_mem.a"))
    flags = " ".join(f"-Wl,--wrap={name}" for name in re.findall(rf" T ({WRAPPED}\w*)", symbols))
    settings = [f"{group}/SOURCES=tools/tests/record_all.c" for group in ("examples", "app")]
    settings += [f"{group}/LINK_FLAGS={flags}" for group in ("examples", "app")]
    paths = {name: f"{BUILD}/{name}.elf" for name in [*EXAMPLES, "app/every_call"]}
    run_make("RECORDING=1", "APP=tools/tests/every_call", *settings, *paths.values())
    return paths


def list_addresses(history):
    """The firmware's address for each placement of the replay."""
    offsets = [0, *history.banks["offset"]]
    addresses = [history.stream.properties["at"], *history.banks["address"]]
    return [
        offset - offsets[bank] + addresses[bank]
        for offset in history.placements["offset"]
        for bank in [bisect_right(offsets, offset) - 1]
    ]


def compare_replay(history, address_sums):
    """Returns the number of addresses, or sums of addresses, that it compared."""
    events, placements = list(history.stream.iterate_events()), history.placements
    refused_lines = [
        event.line
        for event in events
        if event.op in (Op.ALLOC, Op.RESIZE) and event.attributes & Attribute.REFUSED
    ]
    addresses = list_addresses(history)
    if history.stream.kind in ("reloc", "slots"):
        changes = [0] * (len(events) + 1)
        for address, start, end in zip(
            addresses, placements["start"], placements["end"], strict=True
        ):
            changes[start] += address
            changes[end] -= address
        sums = zip(events, accumulate(changes), strict=False)
        actual = {event.line: total % 2**32 for event, total in sums if event.line in address_sums}
        expected = {line: address_sums[line] for line in actual}
    else:
        lines = [events[start].line for start in placements["start"]]
        actual = dict(zip(lines, addresses, strict=True))
        expected = dict(zip(lines, placements["id"], strict=True))
    differing_lines = sorted(line for line in actual if actual[line] != expected[line])
    assert differing_lines[:1] == [], history.stream.kind
    assert history.failures["line"].tolist() == refused_lines, history.stream.kind
    return len(actual)


@pytest.mark.parametrize("name", [*EXAMPLES, "app/every_call"])
def test_replay_has_recorded_addresses_and_failures(tmp_path, images, name):
    firmware = Firmware(ROOT / images[name])
    command = Emulator(firmware, tmp_path, "qemu-system-arm -M mps2-an386").create_command()
    status = subprocess.call(command, cwd=tmp_path, stdin=subprocess.DEVNULL, timeout=300)
    assert status in (0, SKIPPED_STATUS)
    path = tmp_path / "kernel_mem.trace"
    text = path.read_text() if path.exists() else ""
    if not re.search("(?m)^a ", text):
        pytest.skip("it allocates nothing in this build")
    address_sums = {
        index: int(line.split()[1])  # `index` is the number of the previous line
        for index, line in enumerate(text.splitlines())
        if line.startswith("addresses ")
    }
    with Session(read_trace(path), read_target(firmware.segments.values()), tmp_path) as session:
        for stream in session.streams:
            history = replay_history(session, stream, stream.kind, None, None)
            assert compare_replay(history, address_sums) > 0
