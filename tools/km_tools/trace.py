"""Reads allocation traces. docs/trace-format.md describes the text."""

import lzma
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from . import ToolError
from .importers import Importer
from .logs import Log
from .stream import KINDS, WORD_MAX, Attribute, Block, Event, EventError, Op, Stream, StreamBuilder

MAX_TEXT_BYTES = 256 << 20
MAX_LINES = 5_000_000
MAX_ALLOCATORS = 255

_XZ_MAGIC = b"\xfd7zXZ\0"
_HEX = re.compile("0[xX][0-9a-fA-F]{1,16}")
_ATTRIBUTES = {each.name.lower(): each for each in Attribute if each < Attribute.REFUSED}


class Site(NamedTuple):
    function: str
    file: str = ""
    line: int = 0

    def __str__(self) -> str:
        return f"{self.function} ({self.file}:{self.line})" if self.file else self.function


@dataclass
class Trace:
    path: Path
    streams: list[Stream] = field(default_factory=list)
    target: dict[str, int] = field(default_factory=dict)  # empty if the trace does not say
    frame_count: int = 0
    lost_count: int = 0  # events that the recorder dropped; the streams end at the first
    lost_line: int = 0
    site_indices: dict[int, int] = field(default_factory=lambda: {0: 0})  # Event.site by address
    sites: dict[int, Site] = field(default_factory=dict)  # by address, for those that are resolved

    def reject_lost_events(self) -> None:
        if self.lost_count:
            raise ToolError(
                f"{self.path}:{self.lost_line}: the recorder lost {self.lost_count:,} events, so a "
                "size could be too small. Give it more memory, or flush it more often"
            )

    def format_sites(self) -> list[str]:
        """The name of each site, by Event.site."""
        return [
            str(self.sites.get(address, hex(address))) if address else "unknown site"
            for address in self.site_indices
        ]


def read_trace(path: Path) -> Trace:
    """Reads a plain or .xz trace, or a log that holds one. Prints warnings to standard error.
    Raises ToolError, which names the invalid line."""
    log, trace = Log(_read_text(path), _FORMS), Trace(path)
    parser = _Parser(trace)
    try:
        for text in log.find_recording() or Importer(log).convert_log() or log.read_all_lines():
            parser.parse_line(text, log.line)
    except EventError as error:
        raise ToolError(f"{path}:{log.line}: {log.format_error(error)}") from None
    if parser.has_version and not parser.has_ended:
        raise ToolError(
            f"{path}:{parser.line}: the trace is truncated: it has no 'end' line. If the firmware "
            "cannot call km_recorder_finish(), add that line after the last complete one"
        )
    if not any(stream.block_count for stream in trace.streams):
        gap = f" before the events lost at line {trace.lost_line}" if trace.lost_count else ""
        raise ToolError(f"{path}: the trace holds no allocations{gap}")
    for warning in log.warnings:
        print(f"{path}: warning: {warning}", file=sys.stderr)
    if log.skipped_count:
        print(f"{path}: lines skipped as not events: {log.skipped_count:,}", file=sys.stderr)
    names = {stream.name for stream in trace.streams}
    for stream in trace.streams:
        stream.is_comparison = "/" in stream.name and stream.name.rpartition("/")[0] in names
    return trace


def _read_text(path: Path) -> str:
    data = bytearray()
    try:
        with path.open("rb") as file:
            source = lzma.LZMAFile(file) if file.peek().startswith(_XZ_MAGIC) else file
            while len(data) <= MAX_TEXT_BYTES and (chunk := source.read1(1 << 16)):
                data += chunk
    except OSError as error:
        raise ToolError(f"{path}: {error.strerror}") from None
    except (EOFError, lzma.LZMAError) as error:
        line = data.count(b"\n") + 1
        state = "truncated" if isinstance(error, EOFError) else "corrupt"
        raise ToolError(f"{path}:{line}: the compressed file is {state} here") from None
    if len(data) > MAX_TEXT_BYTES or max(map(data.count, b"\n\r")) > MAX_LINES:
        raise ToolError(
            f"{path}: a trace may hold at most {MAX_LINES:,} lines and "
            f"{MAX_TEXT_BYTES >> 20} MiB of text; record a shorter run"
        )
    return data.decode("utf-8-sig", errors="replace")


def _parse_number(text: str) -> int:
    if text.isdigit() and text.isascii() and len(text) <= 20:
        return int(text)
    if _HEX.fullmatch(text):
        return int(text, 16)
    raise EventError(f"{text[:24]!r} is not a whole number")


def _parse_size(text: str) -> int:
    size = _parse_number(text)
    if size > WORD_MAX:
        raise EventError(f"{size} is over the limit of {WORD_MAX} bytes")
    return size


def _parse_clamped(text: str) -> int:
    return min(_parse_number(text), WORD_MAX)


def _parse_result(text: str) -> int | None:
    """A block ID, or None for a refused request."""
    return None if text in ("-", "(nil)") else _parse_number(text)


def _parse_property(text: str) -> tuple[str, int]:
    key, separator, value = text.partition("=")
    if not separator:
        raise EventError(f"expected KEY=NUMBER, not {text[:24]!r}; write a name's spaces as %20")
    return key, _parse_number(value)


def _parse_options(options: tuple[str, ...], key: str) -> tuple[int, str | None, int]:
    """A request's attributes, the value of its option `key` if any, and its site's address."""
    attributes, value, site = 0, None, 0
    for text in options:
        name, separator, operand = text.partition("=")
        if text in _ATTRIBUTES:
            attributes |= _ATTRIBUTES[text]
        elif separator and name == key:
            value = operand
        elif separator and name == "site":
            site = _parse_number(operand)
        else:
            raise EventError(f"unknown option {text[:24]!r}")
    return attributes, value, site


class _Parser:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.line = 0
        self.has_version = self.has_ended = False
        self.allocators: dict[int, StreamBuilder] = {}
        self.current: StreamBuilder | None = None

    def parse_line(self, text: str, line: int) -> None:
        self.line = line
        if not (fields := text.partition("#")[0].split(None, 20)):
            return
        keyword = fields.pop(0)
        if keyword not in _FORMS:
            raise EventError("not a trace line")
        syntax, operand_count = _FORMS[keyword]
        if len(fields) < operand_count or (len(fields) > operand_count and syntax[-1] != "]"):
            raise EventError(f"expected '{syntax}'")
        if self.has_ended:
            raise EventError("an event after the 'end' line; a file holds one recording")
        if self.trace.lost_count and keyword not in ("lost", "site", "end"):
            return  # after a loss the live blocks are unknown
        if syntax in _PARSER_METHODS:
            _PARSER_METHODS[syntax](self, *fields)
        else:
            _BUILDER_METHODS[syntax](self.get_builder(), *map(_parse_number, fields))

    def get_builder(self) -> StreamBuilder:
        """The selected allocator's builder, at the current line."""
        builder = self.current or self.add_allocator(0, Stream())
        builder.line = self.line
        return builder

    def add_allocator(self, number: int, stream: Stream) -> StreamBuilder:
        if number in self.allocators:
            raise EventError(f"allocator {number} is already declared")
        if len(self.allocators) == MAX_ALLOCATORS:
            raise EventError(f"a trace may hold at most {MAX_ALLOCATORS} allocators")
        self.trace.streams.append(stream)
        stream.words.extend(Event(Op.FRAME, 0, line=self.line))
        stream.words *= self.trace.frame_count
        self.current = self.allocators[number] = StreamBuilder(stream)
        return self.current

    def create_block(self, size: str, result: int | None, attributes: int, site: int) -> Block:
        """A request for 0 bytes that succeeds gets a unique block, as it does from malloc."""
        byte_count = _parse_clamped(size) if result is None else _parse_size(size) or 1
        indices = self.trace.site_indices
        return Block(byte_count, 0, attributes, indices.setdefault(site, len(indices)))

    def parse_alloc(self, result: str, size: str, *options: str) -> None:
        attributes, alignment, site = _parse_options(options, "align")
        block_id = _parse_result(result)
        if block_id == 0 == _parse_number(size):  # malloc(0) may return NULL
            return
        block = self.create_block(size, block_id, attributes, site)
        if alignment is not None:
            block.alignment = _parse_size(alignment)
        if block.alignment.bit_count() > 1:
            raise EventError(f"the alignment {block.alignment} is not a power of two")
        if block.size:
            self.get_builder().alloc_block(block_id, block)

    def parse_resize(self, block: str, size: str, *options: str) -> None:
        attributes, result, site = _parse_options(options, "to")
        builder, block_id = self.get_builder(), _parse_result(block) or 0
        new_id = block_id if result is None else _parse_result(result)
        request = self.create_block(size, new_id, attributes, site)
        if result and block_id == 0 and 0 not in builder.live:  # realloc(NULL, size)
            self.parse_alloc(result, size, f"site={site}")
        elif _parse_number(size) == 0 and result != "-" and not (result and new_id):
            builder.free_block(block_id)  # realloc(block, 0) that returns NULL
        elif request.size:
            builder.resize_block(block_id, new_id, request)

    def parse_free(self, block: str) -> None:
        builder, block_id = self.get_builder(), 0 if block == "(nil)" else _parse_number(block)
        if block_id or 0 in builder.live:  # otherwise it is free(NULL)
            builder.free_block(block_id)

    def parse_compact(self, budget: str, moved_bytes: str) -> None:
        size = WORD_MAX if budget == "all" else _parse_clamped(budget)
        _parse_number(moved_bytes)  # informational
        self.get_builder().emit_event(Op.COMPACT, size=size)

    def parse_operation(self, name: str, value: str, block: str = "", *_: str) -> None:
        self.get_builder().add_operation(
            name, _parse_clamped(value), _parse_number(block) if block else None
        )

    def parse_frame_end(self) -> None:
        self.trace.frame_count += 1
        if self.trace.frame_count * len(self.allocators) > 2 * MAX_LINES:
            raise EventError(f"frames times allocators may be at most {2 * MAX_LINES:,}")
        for builder in self.allocators.values():
            builder.line = self.line
            builder.emit_event(Op.FRAME)

    def parse_selection(self, number: str) -> None:
        self.current = self.allocators.get(_parse_number(number))
        if self.current is None:
            raise EventError("no 'allocator' line declares this number")

    def parse_allocator(self, number: str, kind: str, name: str, *properties: str) -> None:
        if kind not in KINDS:
            raise EventError(f"the kind must be one of {', '.join(KINDS)}")
        stream = Stream(unquote(name), kind, dict(map(_parse_property, properties)))
        self.add_allocator(_parse_number(number), stream)

    def parse_site(self, address: str, function: str, *location: str) -> None:
        file, line = location[:2] if len(location) > 1 else ("", "0")
        site = Site(unquote(function), unquote(file), _parse_number(line))
        self.trace.sites[_parse_number(address)] = site

    def parse_target(self, *properties: str) -> None:
        self.trace.target = dict(map(_parse_property, properties))

    def parse_version(self, version: str) -> None:
        if self.has_version or self.allocators:
            raise EventError("a recording starts here, but a file holds only one")
        if _parse_number(version) not in (1, 2):
            raise EventError("these tools read versions 1 and 2 only")
        self.has_version = True

    def parse_lost(self, event_count: str) -> None:
        self.trace.lost_line = self.trace.lost_line or self.line
        self.trace.lost_count += _parse_number(event_count)

    def parse_end(self) -> None:
        self.has_ended = True


# By a line's syntax, the method that takes its operands: the parser's as text, and the selected
# builder's as numbers.
_PARSER_METHODS: dict[str, Callable[..., None]] = {
    "a BLOCK SIZE [OPTION...]": _Parser.parse_alloc,
    "r BLOCK SIZE [OPTION...]": _Parser.parse_resize,
    "f BLOCK": _Parser.parse_free,
    "c BUDGET MOVED": _Parser.parse_compact,
    "o NAME VALUE [BLOCK]": _Parser.parse_operation,
    "t": _Parser.parse_frame_end,
    "@ NUMBER": _Parser.parse_selection,
    "allocator NUMBER KIND NAME [KEY=VALUE...]": _Parser.parse_allocator,
    "site ADDRESS FUNCTION [FILE LINE]": _Parser.parse_site,
    "target [KEY=VALUE...]": _Parser.parse_target,
    "kernel_mem-trace VERSION": _Parser.parse_version,
    "lost EVENTS": _Parser.parse_lost,
    "end": _Parser.parse_end,
}
_BUILDER_METHODS: dict[str, Callable[..., object]] = {
    "s BLOCK BYTES": StreamBuilder.free_range,
    "p BLOCK": StreamBuilder.pin_block,
    "u BLOCK": StreamBuilder.unpin_block,
    "h BLOCK": StreamBuilder.use_block,
    "x BLOCK": StreamBuilder.purge_block,
    "e BLOCK FLAG": StreamBuilder.set_purgeable,
    "k KEY": StreamBuilder.set_cache_key,
    "b ADDRESS BYTES DETAIL": StreamBuilder.add_bank,
}
# By keyword: the syntax, and the number of required operands.
_FORMS = {
    syntax.split()[0]: (syntax, len(syntax.partition("[")[0].split()) - 1)
    for syntax in _PARSER_METHODS | _BUILDER_METHODS
}
