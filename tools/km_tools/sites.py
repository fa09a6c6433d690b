"""Resolves allocation sites to functions, files and lines."""

import re
import subprocess
from itertools import chain, islice
from pathlib import Path

from . import ToolError
from .elf import Firmware
from .importers import ESP_IDF_ALLOCATOR_FILE
from .toolchain import require_program
from .trace import Site, Trace

ANCHOR_SYMBOL = "km_trace_signature"
_LIBRARY_FILE = re.compile(
    rf"kernel_mem/(?:src|adapters)/|include/kernel_mem/|{ESP_IDF_ALLOCATOR_FILE.pattern}"
)
_CALL_STACK = re.compile(r"0x[0-9a-f]+(?::0x[0-9a-f]+)*")  # the name of a site from ESP-IDF
_TYPED_CALL = re.compile(r"_alloc\w*_at$")  # defined by a library macro in the user's file


def resolve_sites(trace: Trace, firmware: Firmware) -> None:
    """Adds to trace.sites what the debugging information of `firmware` gives."""
    load_bias = 0
    if "anchor" in trace.target:
        load_bias = trace.target["anchor"] - firmware.values.get(ANCHOR_SYMBOL, -1)
        if load_bias % 4096 if firmware.is_relocatable else load_bias:
            raise ToolError(
                f"{firmware.path} is stripped, or is not the build that recorded {trace.path}"
            )
    stacks = {site: [site] for site in trace.site_indices if site and site >= load_bias + 2}
    for address, site in trace.sites.items():
        if _CALL_STACK.fullmatch(site.function):
            stacks[address] = [int(word, 16) for word in site.function.split(":")]
    # mtrace gives offsets from the start of the image, even if that has a fixed address.
    image_start = 0 if trace.target else min(firmware.segments)
    # A return address follows the call, and in Thumb code it has bit 0 set.
    mask = ~1 if firmware.machine == "EM_ARM" else ~0
    calls = (
        ((address + image_start * (address < image_start) - load_bias) & mask) - 1
        for address in chain(*stacks.values())
    )
    require_program("addr2line", "the package binutils")
    output = subprocess.run(
        ["addr2line", "-aifC", "-e", firmware.path.resolve()],
        input="".join(f"{call:#x}\n" for call in calls),
        capture_output=True,
        errors="replace",
    )
    if output.returncode != 0:
        raise ToolError(output.stderr.strip())
    records = iter(re.split(r"^0x[0-9a-f]+\n", output.stdout, flags=re.MULTILINE)[1:])
    for address, stack in stacks.items():
        # Innermost first: a function of the library is attributed to its caller.
        frames = re.findall(r"(.*)\n(.*):(\d+|\?).*\n", "".join(islice(records, len(stack))))
        generated = {(file, line) for name, file, line in frames if _TYPED_CALL.search(name)}
        callers = [f for f in frames if not _LIBRARY_FILE.search(f[1]) and f[1:] not in generated]
        function, file, line = callers[0] if callers else frames[-1]
        if line not in ("0", "?"):
            trace.sites[address] = Site(function, file.removeprefix(f"{Path.cwd()}/"), int(line))
        elif function != "??":
            trace.sites[address] = Site(f"{function} [{stack[0]:#x}]")
