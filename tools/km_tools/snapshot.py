"""The allocators of gdb's stopped target, read by the library's own code through tools/snapshot."""

import subprocess
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice, takewhile
from pathlib import Path
from typing import NamedTuple

import gdb  # type: ignore[import-not-found, import-untyped, unused-ignore]

from . import ToolError
from .elf import Firmware, Span
from .stream import KINDS
from .target import read_target
from .text import escape_controls
from .toolchain import build_program

FIRST_KIND = 0xA0  # KM_KIND_ARENA
PAGE_BYTES = 4096
MIN_ALLOCATOR_BYTES = 32
MAX_RESPONSE_LINES = 4_000_000
_LIMIT_CPU_TIME = ["sh", "-c", 'ulimit -t 10 && exec "$@"', "sh"]  # corrupt links may form a cycle


class Block(NamedTuple):
    address: int
    size: int
    is_live: int
    is_pinned: int
    handle: int
    site: int  # the address of its string, or 0


class Allocator(NamedTuple):
    name: str
    kind: str
    address: int
    # The fields of km_stats.
    size: int
    used: int = 0
    free: int = 0
    peak: int = 0
    failures: int = 0
    last_failure: str = ""


@cache
def _load_firmware(path: Path, _modification_time: float) -> Firmware:
    return Firmware(path)


class Snapshot:
    """Valid until the target resumes. It never writes to the target or calls into it. Call close()
    when done."""

    def __init__(self) -> None:
        filename = gdb.current_progspace().filename
        if not filename or not gdb.selected_inferior().threads():
            raise ToolError(
                "there is no stopped program: load its .elf, and connect to it or run it"
            )
        path = Path(filename)
        self.firmware = _load_firmware(path, path.stat().st_mtime)
        self.target = read_target(self.firmware.segments.values())
        self._get_page = cache(self._read_page)
        self._process: subprocess.Popen[bytes] | None = None

    def close(self) -> None:
        if self._process:
            self._process.kill()
            self._process.communicate()
        self._process = None

    def _read_page(self, address: int) -> bytes:
        """Empty if the page is unreadable."""
        # On Arm, reading a peripheral register can have side effects. No allocator lies there.
        is_peripheral = 0x4000_0000 <= address < 0x6000_0000 or address >= 0xE000_0000
        if is_peripheral and self.firmware.machine == "EM_ARM":
            return b""
        try:
            return bytes(gdb.selected_inferior().read_memory(address, PAGE_BYTES))
        except (gdb.MemoryError, OverflowError):
            return b""

    def read_bytes(self, address: int, size: int) -> bytes:
        """Returns fewer than `size` bytes if the rest is unreadable."""
        offset = address % PAGE_BYTES
        pages = map(self._get_page, range(address - offset, address + size, PAGE_BYTES))
        return b"".join(takewhile(bool, pages))[offset : offset + size]

    def read_string(self, address: int) -> str:
        text = self.read_bytes(address, 256).partition(b"\0")[0] if address else b""
        return escape_controls(text.decode(errors="replace"))

    def query(self, request: str, address: int, handle: int = 0) -> tuple[list[str], str]:
        """Returns the response's lines, and an error message if corruption ended it early.
        tools/snapshot/main.c lists the requests."""
        assert self.target
        self._process = self._process or subprocess.Popen(
            _LIMIT_CPU_TIME + build_program("snapshot", self.target),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        requests, responses = self._process.stdin, self._process.stdout
        assert requests and responses
        lines: list[str] = []
        reason = "its links are invalid"
        requests.write(f"{request} {address} {handle}\n".encode())
        requests.flush()
        for line in map(bytes.decode, islice(responses, MAX_RESPONSE_LINES)):
            if line == "end\n":
                return lines, ""
            if not line.startswith("page "):
                lines.append(line.rstrip())
                continue
            start, size = map(int, line.split()[1:])
            if len(page := self.read_bytes(start, size)) < size:
                reason = f"it points to unreadable memory near {start:#x}"
                break
            requests.write(page)
            requests.flush()
        self.close()
        return lines, f"the allocator at {address:#x} is corrupt: {reason}"

    def read_allocator(self, address: int, name: str) -> Allocator | None:
        """None unless the memory at `address` starts with a km_base."""
        kind = int.from_bytes(self.read_bytes(address, 1)) - FIRST_KIND
        if not self.target or address % self.target.alignment or not 0 <= kind < len(KINDS):
            return None
        lines, error = self.query("stats", address)
        if error:
            return None
        stats, last_failure = lines
        return Allocator._make([name, KINDS[kind], address, *map(int, stats.split()), last_failure])

    def find_allocator(self, span: Span) -> Allocator | None:
        """The allocator initialised in `span`, if its statistics are consistent."""
        padding = -span.start % self.target.alignment if self.target else 0
        found = self.read_allocator(span.start + padding, span.name)
        if not found or found.last_failure == "unknown status":
            return None
        min_size = max(MIN_ALLOCATOR_BYTES, found.used + found.free, found.peak)
        return found if min_size <= found.size < 1 << 31 else None

    def walk_blocks(self, allocator: Allocator) -> tuple[list[Block], str]:
        """Returns the blocks, and an error message if corruption ended the walk early."""
        lines, error = self.query("walk", allocator.address)
        return [Block(*map(int, line.split())) for line in lines], error

    def check_integrity(self, allocator: Allocator) -> str:
        lines, error = self.query("check", allocator.address)
        return "allocator is corrupt" if error else lines[0]

    def list_regions(self, allocator: Allocator) -> list[Span]:
        """Empty unless `allocator` is an intact arena."""
        if allocator.kind != "arena":
            return []
        blocks, error = self.walk_blocks(allocator)
        return [
            Span(self.read_string(block.site) or hex(block.address), block.address, block.size)
            for block in blocks
            if block.is_live and not error
        ]

    def list_allocators(self) -> list[Allocator]:
        """Those in an arena's regions, in a variable, or that a variable points to."""
        by_address: dict[int, Allocator] = {}

        def search_spans(spans: Iterable[Span]) -> None:
            for allocator in map(self.find_allocator, spans):
                if allocator and allocator.address not in by_address:
                    by_address[allocator.address] = allocator
                    search_spans(self.list_regions(allocator))

        search_spans(self._list_candidates())
        return [by_address[address] for address in sorted(by_address)]

    def _list_candidates(self) -> Iterator[Span]:
        """An allocator takes the name of the first candidate that leads to it."""
        firmware, load_bias = self.firmware, 0
        if firmware.is_relocatable:  # a position-independent host program
            load_bias = int(gdb.parse_and_eval("(long)&main")) - firmware.values["main"]
        if firmware.arena:
            yield Span("arena", firmware.arena.start + load_bias, 0)
        for variable in firmware.variables:
            if variable.size == firmware.pointer_bytes:
                content = self.read_bytes(variable.start + load_bias, variable.size)
                if pointer := int.from_bytes(content, "little"):
                    yield Span(escape_controls(variable.name), pointer, 0)
        for variable in firmware.variables:
            if variable.size >= MIN_ALLOCATOR_BYTES:
                yield Span(escape_controls(variable.name), variable.start + load_bias, 0)
