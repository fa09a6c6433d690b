"""Checks that includes follow the layers, and that the library's files form no dependency cycle."""

import argparse
import graphlib
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

# From the lowest. No file includes a higher layer, and no allocator includes another.
LAYERS = [
    {"core"},
    {"linear", "pool", "slots", "heap", "reloc"},
    {"containers", "subsystems", "trace"},
    {"adapters", "boards"},
    {"examples", "tests_qemu", "tools"},
]
LEVELS = {component: level for level, layer in enumerate(LAYERS) for component in layer}
ALLOCATOR_LEVEL = 1

# The component of each header under include/, by the start of its name.
HEADER_PREFIXES = {
    "core": "allocator assertion base bytes config generations lock port status",
    "linear": "aligned arena bump double_stack frame marker stack",
    "pool": "pool",
    "slots": "slots",
    "heap": "heap",
    "reloc": "buffer reloc tracked",
    "containers": "array avl_tree binary_heap container deque graph hash introsort key list "
    "ordered_map priority_queue search_tree sort storage tree",
    "subsystems": "subsystems",
    "trace": "recorder",
    "adapters": "kernel_mem",  # the umbrella header is above every component of the library
}
INCLUDE_PATH = ["kernel_mem/include", "kernel_mem/src", "kernel_mem/adapters", "boards"]
INCLUDE = re.compile(r'^\s*#\s*include\s*[<"](.+?)[>"]', re.MULTILINE)
# A line of `nm -PA`: the source of the object, the symbol, and its type.
SYMBOL = re.compile(r"([^/\n]+)\.o: (\S+) (\w)")

Graph = dict[Path, set[Path]]


def get_component(path: Path) -> str:
    match path.parts:
        case ["kernel_mem", "src", component, _, *_] | ["kernel_mem", "adapters" as component, *_]:
            return component
        case ["kernel_mem", "include", *_]:
            for component, prefixes in HEADER_PREFIXES.items():
                if path.name.startswith(tuple(prefixes.split())):
                    return component
    return path.parts[0]


def list_includes(path: Path) -> Iterator[Path]:
    """The project's files that `path` includes."""
    for name in INCLUDE.findall(path.read_text(encoding="utf-8")):
        for directory in (path.parent, *map(Path, INCLUDE_PATH)):
            if (header := directory / name).is_file():
                yield Path(os.path.relpath(header))
                break


def read_includes() -> Graph:
    return {
        path: set(list_includes(path))
        for directory in ("kernel_mem", "boards", *LAYERS[-1])
        for path in Path(directory).rglob("*")
        if path.suffix in (".c", ".h", ".cpp", ".hpp") and "node_modules" not in path.parts
    }


def read_references(nm: str, objects: list[Path]) -> Graph:
    """Maps the source of each object to those that define the symbols that it uses."""
    listing = subprocess.check_output([nm, "--quiet", "-gPA", *objects], text=True)
    symbols = SYMBOL.findall(listing)
    definitions = {symbol: Path(source) for source, symbol, kind in symbols if kind != "U"}
    graph: Graph = {}
    for source, symbol, kind in symbols:
        if kind == "U" and symbol in definitions:
            graph.setdefault(Path(source), set()).add(definitions[symbol])
    return graph


def find_layer_errors(includes: Graph) -> Iterator[str]:
    for path, headers in sorted(includes.items()):
        user = get_component(path)
        if user not in LEVELS:
            yield f"{path}: it belongs to no component; add it to make/check_layers.py"
            continue
        for header in sorted(headers):
            provider = get_component(header)
            level = LEVELS.get(provider, -1)
            if level > LEVELS[user]:
                yield f"{path}: {user} includes {header}, of the higher layer {provider}"
            elif level == LEVELS[user] == ALLOCATOR_LEVEL and provider != user:
                yield f"{path}: {user} includes {header}, of another allocator, {provider}"


def find_cycle(graph: Graph) -> Iterator[str]:
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        yield "dependency cycle: " + " -> ".join(map(str, reversed(error.args[1])))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nm", default="nm")
    parser.add_argument("root", type=Path, help="the checkout")
    parser.add_argument("objects", type=Path, nargs="*", help="the library's object files")
    options = parser.parse_args()
    references = read_references(options.nm, options.objects) if options.objects else {}
    os.chdir(options.root)
    includes = read_includes()
    errors = [*find_layer_errors(includes), *find_cycle(includes), *find_cycle(references)]
    sys.exit("\n".join(errors) or None)


if __name__ == "__main__":
    main()
