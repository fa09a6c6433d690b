"""Finds the calls that headers declare, and writes a program that uses them."""

import re
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path

_DECLARATION = re.compile(r"^/\* .*/([\w.]+):\d+:\w+ \*/ .*?\b(km_\w+) \(", re.MULTILINE)
_UMBRELLA = "#include <kernel_mem/kernel_mem.h>\n"

# The program has no entry point, and no linker script gives it an arena.
LINK_FLAGS = ["-nostdlib", "-Wl,-e0,--defsym=km_arena_start=0,--defsym=km_arena_end=0"]


def find_declarations(compiler: Sequence[str], work_directory: Path) -> dict[str, set[str]]:
    """Each header's calls, inline ones too, by their link names. A final _ marks a private one."""
    listing = work_directory / "headers.txt"
    command = [*compiler, f"-aux-info={listing}", "-S", "-xc", "-", "-o", f"{listing}.s"]
    subprocess.run(command, input=_UMBRELLA, text=True, check=True)
    calls: dict[str, set[str]] = {}
    for header, name in _DECLARATION.findall(listing.read_text()):
        if not name.endswith("_"):
            calls.setdefault(header, set()).add(name)
    return calls


def get_source_name(link_name: str) -> str:
    """Undoes KM_LINK_NAME."""
    return re.sub(r"_locks[01]_recording.*", "", link_name)


def generate_program(calls: Iterable[str]) -> str:
    """C that takes each call's address, so that a link holds one copy of each."""
    entries = "".join(f"    (void (*)(void)){name},\n" for name in sorted(calls))
    return f"{_UMBRELLA}void (*const kept_calls[])(void) = {{\n{entries}}};\n"
