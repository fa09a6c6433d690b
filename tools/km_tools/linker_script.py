"""Turns memory.conf into memory.ld, for the linker, and memory.c, for the start-up code.

The linker places the arena, and each region outside the arena's bank: these are the *sections*.
The start-up code *carves* the other regions from the arena.
"""

import argparse
import sys
from pathlib import Path

from . import ToolError
from .memory_conf import Entry, MemoryMap

# At least KM_ARENA_BYTES(0, 0), and what each region adds to it, on any target and in any build.
ARENA_CONTROL_BYTES = 80
REGION_RECORD_BYTES = 16

HOSTED_ARENA_BYTES = 80 << 20
MIN_STACK_BYTES = 256
GUARD_BELOW_BANK = 1 << 16
GUARD_INSIDE_BANK = 256


def sort_rest_last(regions: list[Entry]) -> list[Entry]:
    unsized = [region for region in regions if not region.size]
    if len(unsized) > 1:
        raise ToolError(
            f"{unsized[1]}: {unsized[0].label} already takes the rest; give one of them a size"
        )
    return sorted(regions, key=lambda region: not region.size)


def get_symbols(entry: Entry) -> tuple[str, str]:
    """The linker symbols of its start and its end."""
    prefix = "km_arena" if entry.kind == "arena" else "map_" + entry.label.replace(" ", "_")
    return f"{prefix}_start", f"{prefix}_end"


def place_stack(memory: MemoryMap, stack: Entry) -> int:
    """Sets stack.address. Returns where its guard starts: below its bank if nothing lies there."""
    start = stack.address = stack.bank.address
    guard = start - min(start & -start, GUARD_BELOW_BANK)
    if start == 0 or any(m.address < start and m.end > guard for m in memory.list_memories()):
        guard = start
        stack.address += GUARD_INSIDE_BANK
    stack.require(
        stack.size >= MIN_STACK_BYTES,
        f"start-up alone needs {MIN_STACK_BYTES} bytes; make it larger",
    )
    stack.require(
        stack.end <= stack.bank.end,
        f"it does not fit in {stack.bank.label} ({stack.bank.size} bytes); make it smaller",
    )
    return guard


def format_assertion(condition: str, message: str) -> str:
    message = message.replace('"', "'")
    return f'ASSERT({condition}, "{message}")'


def format_section(entry: Entry, first_free: str) -> list[str]:
    """Gives the arena or a region its symbols and its section, and checks that it fits."""
    start, end = get_symbols(entry)
    bank, section = entry.bank, ".bss." + entry.label.replace(" ", ".")
    return [
        f"{start} = ALIGN({first_free}, {entry.alignment});",
        f"{end} = MAX({start}, MIN({start} + {entry.size or bank.size}, {bank.end:#x}));",
        f"SECTIONS {{ {section} {start} (NOLOAD) : AT({start}) {{ . += {end} - {start}; }} }}",
        format_assertion(
            # This adds nothing to `start`, since a sum can wrap round the address space.
            f"{start} <= {max(bank.end - (entry.size or 1), 0):#x}",
            f"{entry}: it does not fit in what the stack, data and earlier regions leave of "
            f"{bank.label} ({bank.size} bytes); make it or them smaller",
        ),
    ]


def format_linker_script(
    memory: MemoryMap, sections: list[Entry], carved: list[Entry]
) -> list[str]:
    data_bank, stack, arena = map(memory.get_entry, ("bank", "stack", "arena"))
    lines = [f"map_guard_start = {place_stack(memory, stack):#x};"]
    for entry in *memory.list_memories(), stack:
        start, end = get_symbols(entry)
        lines += [f"{start} = {entry.address:#x};", f"{end} = {entry.end:#x};"]

    first_free = {bank: hex(bank.address) for bank in memory.get_entries("bank")}
    first_free[stack.bank] = "ALIGN(map_stack_end, 16)"
    lines += [f"map_variables_start = {first_free[data_bank]};", "INCLUDE firmware.ld"]
    first_free[data_bank] = "ABSOLUTE(map_variables_end)"
    for entry in sections:
        lines += format_section(entry, first_free[entry.bank])
        _, first_free[entry.bank] = get_symbols(entry)

    required_size = ARENA_CONTROL_BYTES + REGION_RECORD_BYTES * len(memory.get_entries("region"))
    required_size += sum((region.size or 16) + region.alignment - 8 for region in carved)
    contents = "".join(f", {region.label} ({region.size or 'rest'})" for region in carved)
    return [
        *lines,
        format_assertion(
            f"map_variables_end <= {data_bank.end:#x}",
            f"{data_bank}: the stack and the program's variables do not fit; "
            "make the stack (STACK=) smaller",
        ),
        format_assertion(
            f"km_arena_end - km_arena_start >= {required_size}",
            f"{arena}: it needs {required_size} bytes for its metadata{contents}; "
            "make a region or the stack smaller, or the arena larger",
        ),
    ]


def format_span(entry: Entry) -> str:
    return "{{{}, {}}}".format(*get_symbols(entry))


def format_region_table(carved: list[Entry], linked: list[Entry]) -> list[str]:
    return [
        "const map_region map_regions[] = {",
        *(f'{{"{r.name}", 0, 0, {format_span(r)}}},' for r in linked),
        *(f'{{"{r.name}", {r.size}, {r.alignment}, {{0}}}},' for r in carved),
        "{0}};",
    ]


def format_firmware_files(memory: MemoryMap) -> dict[str, list[str]]:
    memory.assign_banks()
    arena = memory.get_entry("arena")
    regions = {
        bank: sort_rest_last([r for r in memory.get_entries("region") if r.bank is bank])
        for bank in memory.get_entries("bank")
    }
    carved = regions.pop(arena.bank)
    linked = sum(regions.values(), [])
    sections = [arena, *linked]
    tables = [
        '#include "memory_map.h"',
        "extern char map_data_end[], map_bss_end[];",
        *("extern char {}[], {}[];".format(*get_symbols(entry)) for entry in sections),
        f"const map_span map_arena = {format_span(arena)};",
        "const map_span map_zeroed[] = {{map_data_end, map_bss_end},",
        *(f"{format_span(entry)}," for entry in sections if entry.bank.is_zeroed),
        "{0}};",
        *format_region_table(carved, linked),
    ]
    return {"memory.ld": format_linker_script(memory, sections, carved), "memory.c": tables}


def format_hosted_files(memory: MemoryMap) -> dict[str, list[str]]:
    """The host has no banks: every region is carved from one array."""
    size = memory.get_entry("arena").size or HOSTED_ARENA_BYTES
    tables = [
        '#include "memory_map.h"',
        f"_Alignas(16) static char arena[{size}];",
        "const map_span map_arena = {arena, arena + sizeof arena};",
        *format_region_table(sort_rest_last(memory.get_entries("region")), []),
    ]
    return {"memory.c": tables}


def generate_files(options: argparse.Namespace) -> None:
    memory = MemoryMap(options.files)
    for kind in "stack", "arena":
        if size := getattr(options, kind):
            memory.override_size(kind, size)
    files = format_hosted_files(memory) if options.hosted else format_firmware_files(memory)
    for name, lines in files.items():
        output = options.output / name
        if output.exists() and any(map(output.samefile, options.files)):
            raise ToolError(f"{output}: this output is also an input; choose another --output")
        text = "\n".join(["/* Generated from memory.conf. */", *lines, ""])
        output.write_text(text, encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="each overrides those before it")
    parser.add_argument("--output", required=True, type=Path, help="the output directory")
    parser.add_argument("--stack", help="overrides the stack's size")
    parser.add_argument("--arena", help="overrides the arena's size")
    parser.add_argument("--hosted", action="store_true", help="for the host: no linker script")
    try:
        generate_files(parser.parse_args())
    except (ToolError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
