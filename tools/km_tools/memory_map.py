"""The static part of `km map`: the layout of flash and RAM, read from the ELF file."""

import re
import shutil
import subprocess
from itertools import cycle
from pathlib import Path
from string import ascii_letters

from .elf import Firmware, Span
from .text import escape_controls, format_table

BAR_WIDTH = 64
LARGEST_SYMBOL_COUNT = 8
_BANK_START = re.compile(r"(map_(?:bank_(\w+)|flash))_start")
_MAP_FILE_MEMORY = re.compile(r"\n(\w+) +0x([0-9a-f]+) +0x([0-9a-f]+)")
_NEW_MEMORY_GAP = 1 << 24
# These only make the linker check that a reserve fits; the reserve may lie elsewhere.
_PLACEHOLDER_SECTIONS = {
    ".stack",
    ".stack_dummy",
    ".stack1_dummy",
    "._user_heap_stack",
    ".heap2stackfill",
    ".km_arena",
}


def format_static_report(firmware: Firmware) -> str:
    parts, declared = _list_parts(firmware), _list_declared_memories(firmware)
    outside = [part for part in parts if not _find_memory(declared, part)]
    memories = declared + _infer_memories(outside)
    layouts, symbol_tables = [], []
    for memory in sorted(memories, key=lambda memory: memory.start):
        contents = [part for part in parts if _find_memory(memories, part) is memory]
        layouts.append(_format_memory(memory, contents, memory in declared))
        if rows := _list_largest_symbols(firmware, memory):
            symbol_tables.append(f"Largest in {memory.name}\n{format_table(rows, '><')}")
    if not firmware.symbols:
        symbol_tables.append("The file is stripped, so its symbols are not shown.")
    return "\n\n".join([escape_controls(str(firmware.path)), *layouts, *symbol_tables])


def _list_parts(firmware: Firmware) -> list[Span]:
    """All that occupies memory. The reserves are subtracted from the sections that contain them."""
    heap = firmware.find_heap()
    pico_stack = firmware.find_span("core 1 stack", ("__StackOneBottom", "__StackOneTop"))
    reserves = _sort_spans(firmware.find_stack(), pico_stack, heap, firmware.arena)
    parts = []
    for section in firmware.sections:
        if section.name in _PLACEHOLDER_SECTIONS or (heap and section.name == ".heap"):
            continue
        name = re.sub(r"^\.bss\.region\.", "region ", escape_controls(section.name))
        start = section.start
        for reserve in filter(section.overlaps, reserves):
            parts.append(Span(name, start, reserve.start - start))
            start = max(start, reserve.end)
        parts.append(Span(name, start, section.end - start))
        if section.load_address != section.start:
            parts.append(Span(f"{name}, first values", section.load_address, section.size))
    return _sort_spans(*reserves, *parts)


def _sort_spans(*spans: Span | None) -> list[Span]:
    """In address order, without the absent and the empty ones."""
    return sorted((span for span in spans if span and span.size > 0), key=lambda span: span.start)


def _list_declared_memories(firmware: Firmware) -> list[Span]:
    """From this project's symbols, the linker's .map file, or picolibc's symbols."""
    values = firmware.values
    if memories := [
        span
        for match in filter(None, map(_BANK_START.fullmatch, values))
        if (span := firmware.find_span(match[2] or "flash", (match[0], f"{match[1]}_end")))
    ]:
        return memories
    for path in filter(
        Path.is_file, (firmware.path.with_suffix(".map"), Path(f"{firmware.path}.map"))
    ):
        text = path.read_text(errors="replace").partition("Memory Configuration")[2]
        if rows := _MAP_FILE_MEMORY.findall(text.partition("Linker script and memory map")[0]):
            return [Span(name, int(start, 16), int(size, 16)) for name, start, size in rows]
    return [
        Span(name, values[f"__{name}"], values[f"__{name}_size"])
        for name in ("flash", "ram")
        if f"__{name}" in values and f"__{name}_size" in values
    ]


def _find_memory(memories: list[Span], part: Span) -> Span | None:
    """The first that holds `part`: a linker script may declare memories that overlap."""
    return next((memory for memory in memories if part.start in memory), None)


def _infer_memories(parts: list[Span]) -> list[Span]:
    """One memory for each cluster of `parts`, which are in address order."""
    memories: list[Span] = []
    for part in parts:
        if not memories or part.start - memories[-1].end >= _NEW_MEMORY_GAP:
            memories.append(Span("ram", part.start, 0))
        memory = memories[-1]
        memory.size = max(memory.size, part.end - memory.start)
        if part.name.startswith(".text"):
            memory.name = "flash"
    return memories


def _format_memory(memory: Span, parts: list[Span], is_size_known: bool) -> str:
    used = sum(part.size for part in parts)
    title = f"{memory.name} at {memory.start:#010x}: {used:,}"
    if not parts:
        return f"{title} of {memory.size:,} bytes"
    if is_size_known:
        title += f" of {memory.size:,} bytes ({used / memory.size:.0%})"
    else:
        title += " bytes (for its size, link with -Wl,-Map= and keep that file beside this one)"
    rows, runs, address = [], [], memory.start
    for part, letter in zip(parts, cycle(ascii_letters.swapcase())):
        rows.append([letter, part.name, f"{part.start:#010x}", f"{part.size:,}"])
        runs += [(".", part.start - address), (letter, part.size)]
        address = max(address, part.end)
    runs.append((".", memory.end - address))
    if memory.size - used >= 16:
        rows.append([".", "unused", "", f"{memory.size - used:,}"])
    return f"{title}\n  [{_format_bar(runs, memory.size)}]\n{format_table(rows, '<<>>')}"


def _format_bar(runs: list[tuple[str, int]], total_size: int) -> str:
    """Each run is a character and a size. Every letter gets a cell, taken from the widest run."""
    widths = [max(round(BAR_WIDTH * size / total_size), mark != ".") for mark, size in runs]
    widest = widths.index(max(widths))
    widths[widest] = max(widths[widest] + BAR_WIDTH - sum(widths), 1)
    return "".join(mark * width for (mark, _), width in zip(runs, widths, strict=True))


def _list_largest_symbols(firmware: Firmware, memory: Span) -> list[list[str]]:
    """Rows of a size and a demangled name."""
    by_address = {symbol.start: symbol for symbol in firmware.symbols if symbol.start in memory}
    largest = sorted(by_address.values(), key=lambda symbol: -symbol.size)[:LARGEST_SYMBOL_COUNT]
    names = "".join(f"{escape_controls(symbol.name)}\n" for symbol in largest)
    if names and shutil.which("c++filt"):
        names = subprocess.check_output(["c++filt"], input=names, text=True)
    return [[f"{s.size:,}", name[:80]] for s, name in zip(largest, names.splitlines(), strict=True)]
