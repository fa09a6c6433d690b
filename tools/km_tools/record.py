"""`km trace`: runs firmware that records itself, and collects the trace."""

import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote

from . import ToolError
from .emulator import Emulator
from .logs import append_lines
from .sites import resolve_sites
from .stream import format_names
from .target import read_target
from .trace import read_trace

TRACE_FILE = "kernel_mem.trace"  # KM_TRACE_FILE


def record_trace(emulator: Emulator, output: Path, timeout: int) -> str:
    """Writes the trace to `output`, and returns a summary. A `timeout` of 0 is no limit."""
    firmware = emulator.firmware
    target = read_target(firmware.segments.values())
    if not target or not target.recording:
        raise ToolError(f"{firmware.path} links no allocator built with -DKM_RECORDING=1")
    with emulator.open_console() as console:
        try:
            status = subprocess.call(
                emulator.create_command(),
                cwd=emulator.directory,
                stdin=subprocess.DEVNULL,
                stdout=console,
                stderr=console,
                timeout=timeout or None,
            )
            warning = f"exited with status {status}" if status else ""
        except subprocess.TimeoutExpired:
            warning = f"was stopped after {timeout} seconds"
    if warning:
        lines = [*emulator.read_console(5), f"Warning: the firmware {warning}."]
        print("\n".join(lines), file=sys.stderr)

    path = emulator.directory / TRACE_FILE
    if not path.exists() or not (text := path.read_bytes()):
        raise ToolError(
            f"{firmware.path} wrote no trace. It must watch its allocators, call "
            "km_trace_file_open(recorder, KM_TRACE_FILE), and flush: see docs/tuning.md"
        )
    text, end_count = re.subn(rb"(?<=\n)end( #\w+)?\n\Z", b"", text[: text.rfind(b"\n") + 1])
    if not end_count:
        print("Warning: the trace was not finished, so it ends at its last flush.", file=sys.stderr)
    output.write_bytes(append_lines(text, ["end"]))

    # The sites are stored resolved, so that the trace does not depend on the ELF file.
    trace = read_trace(output)
    if firmware.symbols:
        resolve_sites(trace, firmware)
    site_lines = [
        f"site {address:#x} {quote(function)}" + (f" {quote(file)} {line}" if file else "")
        for address, (function, file, line) in trace.sites.items()
    ]
    output.write_bytes(append_lines(text, [*site_lines, "end"]))
    trace.reject_lost_events()
    event_count = sum(len(stream) - trace.frame_count for stream in trace.streams)
    counts = f"{event_count:,} events in {trace.frame_count:,} frames"
    return f"{output}: {counts}, none lost, from {format_names(trace.streams)}"
