"""Reads memory.conf files, each overriding the ones before. docs/memory-map.md has the format."""

import difflib
import itertools
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from . import ToolError
from .text import parse_size

ADDRESS_SPACE = 1 << 32
MAX_FILE_BYTES = 1 << 16

EXAMPLES = {
    "flash": "flash 256K at 0x08000000",
    "bank": "bank ram 64K at 0x20000000",
    "stack": "stack 2K",
    "arena": "arena 48K",
    "region": "region heap 32K",
}
# What may follow the size in each kind of line.
OPTIONS = {
    "flash": ["at"],
    "bank": ["at", "unzeroed"],
    "stack": ["in"],
    "arena": ["in"],
    "region": ["in", "align"],
}


class Entry:
    """One line of the map. Only a bank or a region has a `name`."""

    size = 0  # 0 is "rest"
    address = 0
    alignment = 16
    is_zeroed = True
    bank_name: str | None = None
    bank: "Entry"  # set by MemoryMap.assign_banks()

    def __init__(self, location: str, kind: str, name: str = "") -> None:
        self.location, self.kind, self.name = location, kind, name
        self.label = f"{kind} {name}".strip()

    def __str__(self) -> str:
        """The prefix of an error message."""
        return f"{self.location}: {self.label}"

    @property
    def end(self) -> int:
        return self.address + self.size

    def require(self, condition: object, problem: str) -> None:
        if not condition:
            raise ToolError(f"{self}: {problem}")


class MemoryMap:
    """The effective lines by label, in the order in which each first appeared."""

    def __init__(self, paths: Iterable[Path] = ()) -> None:
        self.entries: dict[str, Entry] = {}
        for path in paths:
            self.entries |= read_entries(path)

    def get_entries(self, kind: str) -> list[Entry]:
        return [entry for entry in self.entries.values() if entry.kind == kind]

    def get_entry(self, kind: str) -> Entry:
        """The only line of a kind, or the first bank, which holds data and BSS."""
        if not (entries := self.get_entries(kind)):
            raise ToolError(f"memory.conf: no {kind} line; add one such as '{EXAMPLES[kind]}'")
        return entries[0]

    def list_memories(self) -> list[Entry]:
        return [self.get_entry("flash"), *self.get_entries("bank")]

    def override_size(self, kind: str, text: str) -> None:
        """Applies STACK= or ARENA=, which keep the bank."""
        entry = self.entries.setdefault(kind, Entry("", kind))
        entry.location = f"{kind.upper()}={text}"
        set_size(entry, text)

    def assign_banks(self) -> None:
        """Checks the banks, and sets `bank` in the stack, the arena and each region."""
        memories = sorted(self.list_memories(), key=lambda entry: entry.address)
        for lower, upper in itertools.pairwise(memories):
            upper.require(
                lower.end <= upper.address, f"it overlaps {lower.label} ({lower.location})"
            )
        banks = {bank.name: bank for bank in self.get_entries("bank")}
        data_bank, stack, arena = map(self.get_entry, ("bank", "stack", "arena"))
        for entry in stack, arena, *self.get_entries("region"):
            name = entry.bank_name or (arena.bank if entry.kind == "region" else data_bank).name
            check_choice(entry, "bank", name, banks)
            entry.bank = banks[name]
        for bank in data_bank, stack.bank:
            bank.require(
                bank.is_zeroed, "it holds data or the stack from reset, so it cannot be unzeroed"
            )


def check_choice(context: Entry | str, noun: str, word: str, choices: Collection[str]) -> None:
    if word not in choices:
        close = difflib.get_close_matches(word.lower(), choices)
        advice = f"did you mean '{close[0]}'?" if close else f"choose from {', '.join(choices)}"
        raise ToolError(f"{context}: unknown {noun} {word!r}; {advice}")


def parse_number(entry: Entry, text: str) -> int:
    try:
        value = parse_size(text)
    except ValueError:
        raise ToolError(
            f"{entry}: {text!r} is not a number; write it like 512, 48K, 2M or 0x800"
        ) from None
    entry.require(value < ADDRESS_SPACE, f"{text} is too large for a 32-bit address space")
    return value


def set_size(entry: Entry, text: str) -> None:
    if text == "rest" and entry.kind in ("arena", "region"):
        entry.size = 0
        return
    size = entry.size = parse_number(entry, text)
    granule = 16 if entry.kind == "stack" else 8
    entry.require(
        size and size % granule == 0,
        f"{text} is not a positive multiple of {granule}; try {size - size % granule + granule}",
    )


def set_options(entry: Entry, words: list[str]) -> None:
    if "at" in OPTIONS[entry.kind]:
        entry.require("at" in words, f"it needs an address, as in '{EXAMPLES[entry.kind]}'")
    while words:
        option = words.pop(0)
        check_choice(entry, "option", option, OPTIONS[entry.kind])
        if option == "unzeroed":
            entry.is_zeroed = False
            continue
        entry.require(words, f"'{option}' needs a value after it")
        value = words.pop(0)
        if option == "in":
            entry.bank_name = value
        elif option == "at":
            entry.address = parse_number(entry, value)
        else:
            alignment = parse_number(entry, value)
            entry.require(alignment.bit_count() == 1, f"the alignment {value} is no power of two")
            entry.alignment = max(entry.alignment, alignment)


def parse_line(location: str, kind: str, *words: str) -> Entry:
    check_choice(location, "keyword", kind, EXAMPLES)
    try:
        name, size, *options = words if kind in ("bank", "region") else ("", *words)
    except ValueError:
        raise ToolError(f"{location}: too few words; write it like '{EXAMPLES[kind]}'") from None
    entry = Entry(location, kind, name)
    entry.require(
        re.fullmatch(r"(?!\d)\w*", name, re.ASCII),
        "a name is letters, digits and underscores, and starts with no digit",
    )
    set_size(entry, size)
    set_options(entry, options)
    entry.require(
        entry.address % 256 == 0, f"the address {entry.address:#x} is not a multiple of 256"
    )
    entry.require(entry.end < ADDRESS_SPACE, "it runs past the end of the address space")
    return entry


def read_entries(path: Path) -> dict[str, Entry]:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ToolError(f"{path}: over {MAX_FILE_BYTES} bytes, so it is not a memory map")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ToolError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    entries: dict[str, Entry] = {}
    for number, line in enumerate(text.splitlines(), 1):
        if words := line.partition("#")[0].split():
            entry = parse_line(f"{path}:{number}", *words)
            entry.require(entry.label not in entries, "it is set twice in this file")
            entries[entry.label] = entry
    return entries
