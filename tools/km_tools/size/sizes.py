"""Prints the flash, static RAM and stack that each allocator takes, from a link of it alone."""

import argparse
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from .. import ToolError
from . import calls
from .call_graph import CallGraph

SCRIPT = Path(__file__).with_name("size.ld")

# Each allocator's basic calls, less their prefix.
ALLOCATORS = {
    "arena": "init carve",
    "stack": "init alloc mark rollback",
    "double_stack": "init alloc mark rollback",
    "frame": "init alloc advance",
    "aligned": "init alloc free",
    "pool": "init alloc free",
    "slots": "init alloc_at get free",
    "heap": "init alloc free",
    "reloc": "init alloc get free compact",
}
EXTRA_HEADERS = {"reloc": ["reloc_options", "tracked", "buffer"]}
ROW = "{:<14}{:<8}{:>7}{:>12}{:>7}{:>12}  {}"
# In readelf's symbol table: the value, type, binding and name.
_SYMBOL = re.compile(r": (\w+) +\w+ (\w+) +(\w+) .* (\S+)\n")


def read_symbols(cross: str, image: Path) -> dict[str, int]:
    """The values, named as in the call graph. A file's static symbols follow its own symbol."""
    table = subprocess.check_output([f"{cross}readelf", "--syms", "--wide", image], text=True)
    symbols, file = {}, ""
    for value, kind, binding, name in _SYMBOL.findall(table):
        if kind == "FILE":
            file = name
        symbols[f"{file}:{name}" if kind == "FUNC" and binding == "LOCAL" else name] = int(
            value, 16
        )
    return symbols


def measure_calls(options: argparse.Namespace, names: set[str], directory: Path) -> list[int | str]:
    """Links the calls `names` alone, and returns the columns of ROW from "flash" on."""
    source, image = directory / "program.c", directory / "program.elf"
    source.write_text(calls.generate_program(names))
    command = [f"{options.cross}gcc", *options.flags, *calls.LINK_FLAGS, "-static", "-T", SCRIPT]
    command += ["-Wl,--gc-sections,--build-id=none", source, options.library, "-lgcc", "-o", image]
    subprocess.check_call([*command, "-dumpdir", f"{directory}/"])  # for program.ci
    symbols = read_symbols(options.cross, image)

    graph = CallGraph([*options.graphs, directory / "program.ci"])
    # An inline call is a static function of the program.
    roots = [name if name in symbols else f"program.c:{name}" for name in sorted(names)]
    deepest = max(roots, key=graph.get_depth)
    # Any other linked function is called only through a pointer.
    indirect = (symbols.keys() & graph.frame_sizes) - graph.depths.keys()
    return [
        symbols["flash_size"],
        symbols["ram_size"],
        graph.depths[deepest],
        max(map(graph.get_depth, indirect), default=0),
        calls.get_source_name(deepest.removeprefix("program.c:")),
    ]


def print_report(options: argparse.Namespace, directory: Path) -> None:
    declared = calls.find_declarations([f"{options.cross}gcc", *options.flags], directory)
    print(ROW.format("allocator", "calls", "flash", "static RAM", "stack", "by pointer", "deepest"))
    for allocator, verbs in ALLOCATORS.items():
        link_names = {
            calls.get_source_name(name): name
            for header in [allocator, *EXTRA_HEADERS.get(allocator, [])]
            for name in declared[f"{header}.h"]
        }
        basic = {link_names[f"km_{allocator}_{verb}"] for verb in verbs.split()}
        subsets = {"basic": basic, "all": set(link_names.values())}
        if allocator == "heap":  # the figure that other allocators publish
            subsets["no-init"] = basic - {link_names["km_heap_init"]}
        for label, names in subsets.items():
            print(ROW.format(allocator, label, *measure_calls(options, names, directory)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cross", required=True, help="the prefix of the toolchain's programs")
    parser.add_argument("--flags", required=True, type=shlex.split, help="the library's")
    parser.add_argument("library")
    parser.add_argument("graphs", type=Path, nargs="+", help="its .ci files")
    with tempfile.TemporaryDirectory() as directory:
        try:
            print_report(parser.parse_args(), Path(directory))
        except (ToolError, subprocess.CalledProcessError) as error:
            sys.exit(f"make size: {error}")


if __name__ == "__main__":
    main()
