"""Converts the allocation logs of glibc and ESP-IDF to a trace's lines."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, takewhile
from urllib.parse import quote

from .logs import Log
from .stream import EventError

_MTRACE_EVENT = re.compile(
    r"(?:@ (.*\[(0x[0-9a-fA-F]+)\]) )?"  # the caller
    r"([-<]|[+>!](?= \S+ \w)) (0x\w+|\(nil\))(?: (\w+))?\s*"  # a request must have a size
)
_ESP_IDF_RECORD = re.compile(
    r"(\d+) bytes \(@ (0x[0-9a-f]+)(?:, *(\w+))?\) allocated CPU \d+ ccount \w+"
    r"(?: caller ?([0-9a-fx:]+))?"
)
_ESP_IDF_HEADER = re.compile(r"=== Heap Trace: | allocations trace \(")
_SYSTEMVIEW_EVENT = re.compile(
    r"HEAP: (?:Allocated (\d+)|Freed) bytes @ (0x[0-9a-f]+) from .* by: ?([0-9a-fx:]*)"
)
_SYSTEMVIEW_REPORT = "= HEAP TRACE REPORT ="
# ESP-IDF's call stacks start inside its allocator.
ESP_IDF_ALLOCATOR_FILE = re.compile(
    r"components/(?:heap/(?!test_apps)|freertos/heap_idf|(?:newlib|esp_libc)/(?:src/)?heap\.c)"
)


def _is_in_allocator(caller: str) -> bool:
    return bool(ESP_IDF_ALLOCATOR_FILE.search(caller))


def _find_last_dump(log: Log) -> int:
    """The number of its first line. Adds warnings about what the dump omits."""
    start = max((match.start() for match in _ESP_IDF_HEADER.finditer(log.text)), default=0)
    header_line, dump = log.text.count("\n", 0, start) + 1, log.text[start:]
    if log.text.find(" allocated CPU ") < start:
        log.warnings.append(f"only the last ESP-IDF dump is read, from line {header_line:,}")
    if start and "total allocations" not in dump:
        log.line = header_line
        raise EventError("the dump that starts here is truncated: it has no summary")
    log.warnings.append(
        "this ESP-IDF dump omits freed blocks, so sizes may be too small"
        if "bytes 'leaked' in trace" in dump
        else "an ESP-IDF dump has no times for frees, so sizes are upper bounds"
    )
    return header_line


@dataclass
class _Record:
    """A block in an ESP-IDF dump."""

    start: int
    end: int
    bank: int
    is_freed: bool = False

    def format_free(self) -> list[str]:
        return [f"@ {self.bank}", f"f {self.start}"]


class Importer:
    """Tracks the live blocks and the sites of one log."""

    def __init__(self, log: Log) -> None:
        self.log = log
        self._live: set[str] = set()
        self._site_addresses: dict[str, int] = {}

    def convert_log(self) -> Iterator[str] | None:
        """Returns None if the log is in none of these formats."""
        text = self.log.text
        if re.search("(?m)^= Start$", text):
            events = self._convert_mtrace()
        elif " allocated CPU " in text:
            events = self._convert_esp_idf_dump()
        elif "HEAP: Allocated " in text:
            events = self._convert_systemview()
        else:
            return None
        return chain(events, self._declare_sites())

    def _declare_sites(self) -> Iterator[str]:
        for name, address in self._site_addresses.items():
            yield f"site {address} {quote(name)}"

    def _format_site(self, name: str, address: int = 0) -> str:
        """A site with no `address` in the program, such as a call stack, gets one outside it."""
        sites = self._site_addresses
        return f"site={sites.setdefault(name, address or len(sites) + 1 << 48) if name else 0}"

    def _format_free(self, block: str) -> str:
        """Skips a block that was allocated before the log started."""
        if block in self._live:
            self._live.remove(block)
            return f"f {block}"
        self.log.skipped_count += 1
        return ""

    def _convert_mtrace(self) -> Iterator[str]:
        """glibc's malloc/mtrace-impl.c writes one event a line, and a realloc as "<" then ">"."""
        live, old_block = self._live, ""
        for line in self.log:
            if line.startswith("= "):
                continue
            if not (match := _MTRACE_EVENT.fullmatch(line)):
                raise EventError("not an mtrace line")
            caller, offset, op, block, size = match.groups("")
            # An offset in a shared library must not be looked up in the program.
            address = int(offset, 16) if offset and ".so" not in caller else 0
            site = self._format_site(caller, address)
            if op == "<":
                old_block = block
            elif op == "-":
                yield self._format_free(block)
            elif op == "!":
                yield f"r {block} {size} to=- {site}" if block in live else f"a - {size} {site}"
            elif op == ">" and old_block in live:
                live.remove(old_block)
                live.add(block)
                yield f"r {old_block} {size} to={block} {site}"
            else:
                live.add(block)
                yield f"a {block} {size} {site}"

    def _convert_systemview(self) -> Iterator[str]:
        """ESP-IDF's sysviewtrace_proc.py prints each event if it is given -p, then the leaks. Given
        an ELF file, it prints each caller on a line of its own, as FILE:LINE."""
        log = self.log
        is_complete = _SYSTEMVIEW_EVENT.search(log.text.partition(_SYSTEMVIEW_REPORT)[0])
        if not is_complete:
            log.warnings.append("this report has only the leaks: give sysviewtrace_proc.py -p")
        lines = log.text.split("\n")
        for line in log:
            if is_complete and _SYSTEMVIEW_REPORT in line:
                break
            if not (match := _SYSTEMVIEW_EVENT.search(line)):
                log.skipped_count += 1
                continue
            size, block, call_stack = match.groups()
            if size:
                following = (lines[index] for index in range(log.line, len(lines)))
                callers = takewhile(re.compile(r"[^\[].*:[\d?]").match, following)
                caller = min(callers, key=_is_in_allocator, default="")
                site = self._format_site(call_stack or caller)
                self._live.add(block)
                yield f"a {block if int(block, 16) else '-'} {size} {site}"
            else:
                yield self._format_free(block)

    def _convert_esp_idf_dump(self) -> Iterator[str]:
        """heap_trace_dump() lists the allocations in order and says which were freed, but not when.
        Each is freed as late as possible: when its memory is reused, or at the end."""
        log, header_line = self.log, _find_last_dump(self.log)
        banks: dict[str, int] = {}
        live: list[_Record] = []  # sorted by address
        record = _Record(0, 0, 0)
        for line in log:
            if log.line < header_line:
                log.skipped_count += 1
                continue
            if match := _ESP_IDF_RECORD.search(line):
                size, address, bank, call_stack = match.groups("")
                start, bank = int(address, 16), bank.lower() or "heap"
                if bank not in banks:
                    yield f"allocator {len(banks)} heap {bank}"
                record = _Record(
                    start, start + max(int(size), 1), banks.setdefault(bank, len(banks))
                )
                index = bisect_right(live, start, key=lambda each: each.end)
                while index < len(live) and live[index].start < record.end:
                    yield from live.pop(index).format_free()
                live.insert(index, record)
                yield f"@ {record.bank}"
                yield f"a {start} {size} {self._format_site(call_stack.rstrip(':'))}"
            if "freed by" in line or (match and line.startswith(" freed", match.end())):
                record.is_freed = True
            elif "Buffer has overflowed" in line:
                raise EventError(
                    "the dump is incomplete: give heap_trace_init_standalone more records"
                )
            elif not match:
                log.skipped_count += 1
        for record in live:
            if record.is_freed:
                yield from record.format_free()
