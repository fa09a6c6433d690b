"""Separates a trace's lines from the other text of a terminal log."""

import io
import re
from binascii import crc_hqx
from collections.abc import Container, Iterator

from .stream import EventError

_SIGNATURE = "kernel_mem-trace"
_TERMINAL_ESCAPE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
# Reset noise, then timestamps such as "[00:00:01.250]" or "12:00:01.250 ->".
_LINE_PREFIX = re.compile(
    r"[\0\ufffd\s]*(?:(?:\[[^\]]*\]|(?:[-/\d]+[T ])?\d+:\d\d[-+:.,\dZ]*(?: ?-?>)?)\s*)*"
)
_HEADER = re.compile(r"(?m)^[^#\n]*?kernel_mem-trace[ \t]+(\w+)[ \t]*(?:#.*)?$")
_CHECKSUM = re.compile(r"(.*) #([0-9a-f]{4})\s*")


def append_lines(text: bytes, lines: list[str]) -> bytes:
    """Appends to a trace that ends at a complete line, with checksums if it has them."""
    match = _CHECKSUM.fullmatch(text[text.rfind(b"\n", 0, -1) + 1 :].decode(errors="replace"))
    checksum, output = int(match[2], 16) if match else 0, ""
    for line in lines:
        checksum = crc_hqx(line.encode(), checksum)
        output += f"{line} #{checksum:04x}\n" if match else f"{line}\n"
    return text + output.encode()


def _strip_prefix(line: str) -> str:
    return line if line[0].isalpha() else _LINE_PREFIX.sub("", line, count=1)


class Log:
    """Iterates over the lines of `text` that are not blank. `keywords` start a trace's lines."""

    def __init__(self, text: str, keywords: Container[str]) -> None:
        self.text = _TERMINAL_ESCAPE.sub("", io.StringIO(text, newline=None).read())
        self.keywords = keywords
        self.line, self.content = 0, ""  # the number and the text of the latest line
        self.skipped_count = 0
        self.warnings: list[str] = []

    def __iter__(self) -> Iterator[str]:
        for number, content in enumerate(io.StringIO(self.text), 1):
            self.line, self.content = number, content
            if not content.isspace():
                yield content

    def format_error(self, error: EventError) -> str:
        """Describes an error in the latest line."""
        content = self.content
        if content.count("\0") > len(content) // 4:
            return "this is not UTF-8 text; if it is UTF-16, save it again as UTF-8"
        ending = "" if content.endswith("\n") else " (the file may be truncated here)"
        return f"{content.strip()[:60]!r}: {error}{ending}" if content else str(error)

    def find_recording(self) -> Iterator[str] | None:
        """The lines of a trace that starts with a version line, if the log has one."""
        if header := _SIGNATURE in self.text and _HEADER.search(self.text):
            return self._verify_lines() if header[1] == "2" else self._filter_lines()
        if re.search(r"(?m)end #[0-9a-f]{4}$", self.text):
            raise EventError(f"the start of this trace is missing: it has no '{_SIGNATURE}' line")
        return None

    def read_all_lines(self) -> Iterator[str]:
        """The simplest form of trace has no version line, and no other text."""
        if self.text.rpartition("\n")[2].strip():
            self.warnings.append("the last line has no line ending; is the file truncated?")
        return map(_strip_prefix, self)

    def _filter_lines(self) -> Iterator[str]:
        """Format 1: the lines from the header to `end` that start with a keyword."""
        is_inside = has_started = False
        for line in map(_strip_prefix, self):
            keyword, operand, *_ = *line.partition("#")[0].split(), "", ""
            if _SIGNATURE in line and _HEADER.match(line):
                is_inside = has_started = True
                yield line[line.index(_SIGNATURE) :]
            elif keyword in self.keywords and (is_inside or has_started and operand[:1].isdigit()):
                is_inside &= keyword != "end"
                yield line
            elif keyword:
                self.skipped_count += 1

    def _verify_lines(self) -> Iterator[str]:
        """Format 2: the lines that continue the checksum, whatever text precedes them."""
        checksum = start = 0
        is_inside = has_plain_end = False
        for line in self:
            if _SIGNATURE in line and _HEADER.match(line):
                checksum, is_inside = 0, True
            if is_inside and (match := _CHECKSUM.fullmatch(line)):
                text, expected = match[1].encode(), int(match[2], 16)
                for start in (start, *range(len(text))):  # noqa: B020, to try the last offset first
                    if crc_hqx(text[start:], checksum) == expected:
                        content = text[start:].decode(errors="replace")
                        if content.partition(" ")[0] in self.keywords:
                            break
                else:
                    raise EventError(
                        "wrong checksum: this line is corrupt, or one before it is missing"
                    )
                checksum, is_inside, has_plain_end = expected, content != "end", False
                yield content
            elif is_inside and _strip_prefix(line).strip() == "end":
                has_plain_end = True
            else:
                self.skipped_count += 1
        if has_plain_end:
            yield "end"
