"""Reads what the tools need of a firmware's ELF file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import ToolError

try:
    from elftools.common.exceptions import ELFError
    from elftools.elf.constants import SH_FLAGS
    from elftools.elf.elffile import ELFFile
except ImportError:  # in gdb too, where cli.py does not report it
    raise ToolError("pyelftools is missing: install the package python3-pyelftools") from None

# In order of precedence: the Pico SDK also defines __StackLimit, as the limit of its heap.
_STACK_SYMBOLS = (
    ("map_stack_start", "map_stack_end"),
    ("__StackBottom", "__StackTop"),
    ("__StackLimit", "__StackTop"),
    ("_vStackBase", "_vStackTop"),
)
_HEAP_SYMBOLS = (
    ("_pvHeapStart", "_pvHeapLimit"),
    ("__HeapBase", "__HeapLimit"),
    ("__end__", "__HeapLimit"),
)


@dataclass
class Span:
    name: str
    start: int
    size: int

    @property
    def end(self) -> int:
        return self.start + self.size

    def __contains__(self, address: int) -> bool:
        return self.start <= address < self.end

    def overlaps(self, other: "Span") -> bool:
        return self.start < other.end and other.start < self.end


@dataclass
class Section(Span):
    is_writable: bool
    load_address: int  # differs from `start` if the start-up code copies the section


class Firmware:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            with path.open("rb") as file:
                elf: Any = ELFFile(file)  # type: ignore[no-untyped-call]
                self.machine: str = elf["e_machine"]
                self.pointer_bytes: int = elf.elfclass // 8
                self.is_relocatable: bool = elf["e_type"] == "ET_DYN"
                self._read_sections(elf)
                self._read_symbols(elf)
        except OSError as error:
            raise ToolError(f"{path}: {error.strerror}") from None
        except ELFError as error:
            raise ToolError(f"{path}: not an ELF file, or a corrupt one ({error})") from None
        if not self.segments:
            raise ToolError(f"{path}: not a linked program; give the .elf that the linker made")
        self.arena = self.find_span("arena", ("km_arena_start", "km_arena_end"))

    def _read_sections(self, elf: Any) -> None:
        loads = [segment for segment in elf.iter_segments("PT_LOAD") if segment["p_filesz"]]
        self.segments: dict[int, bytes] = {load["p_paddr"]: load.data() for load in loads}
        self.sections: list[Section] = []  # those that occupy memory
        self._section_sizes: dict[str, int] = {}
        for section in elf.iter_sections():
            start, size, flags = section["sh_addr"], section["sh_size"], section["sh_flags"]
            self._section_sizes[section.name] = size
            load_address = start
            if section["sh_type"] != "SHT_NOBITS":
                for load in loads:
                    if load.section_in_segment(section):
                        load_address = start - load["p_vaddr"] + load["p_paddr"]
            elif flags & SH_FLAGS.SHF_TLS:
                continue  # .tbss only describes memory that another section holds
            if size and flags & SH_FLAGS.SHF_ALLOC:
                is_writable = bool(flags & SH_FLAGS.SHF_WRITE)
                self.sections.append(Section(section.name, start, size, is_writable, load_address))

    def _read_symbols(self, elf: Any) -> None:
        self.values: dict[str, int] = {}
        self.symbols: list[Span] = []  # those that have a size
        self.variables: list[Span] = []
        table = elf.get_section_by_name(".symtab")
        for symbol in table.iter_symbols() if table else ():
            if symbol["st_shndx"] == "SHN_UNDEF":
                continue
            self.values[symbol.name] = symbol["st_value"]
            span = Span(symbol.name, symbol["st_value"], symbol["st_size"])
            kind = symbol["st_info"]["type"]
            if not span.size or kind == "STT_TLS":
                continue
            self.symbols.append(span)
            if kind == "STT_FUNC" and self.machine == "EM_ARM":
                span.start &= ~1  # the Thumb bit
            # At -O0, GCC for Arm gives a static variable no type.
            if kind != "STT_FUNC" and any(s.is_writable and span.start in s for s in self.sections):
                self.variables.append(span)

    def find_span(self, name: str, *symbol_pairs: tuple[str, str]) -> Span | None:
        """The span between the first pair of symbols that the file defines."""
        for start, end in symbol_pairs:
            if start in self.values and end in self.values:
                return Span(name, self.values[start], self.values[end] - self.values[start])
        return None

    def find_stack(self) -> Span | None:
        """The main stack's reserve, from this project's symbols or a vendor's."""
        if span := self.find_span("stack", *_STACK_SYMBOLS):
            return span
        # STM32Cube and picolibc define only the top.
        section_end = next((each.end for each in self.sections if each.name == ".stack"), None)
        top = self.values.get("_estack") or self.values.get("__stack") or section_end
        size = self.values.get("_Min_Stack_Size") or self._section_sizes.get(".stack")
        return Span("stack", top - size, size) if top and size else None

    def find_heap(self) -> Span | None:
        """The memory that a vendor's script, or arena.ld, reserves for libc's heap."""
        values = self.values
        if self.arena:
            return self.find_span("heap", ("__heap_start", "__heap_end"))
        for section in self.sections if "_Min_Stack_Size" in values else ():  # STM32Cube
            if section.name == "._user_heap_stack":
                return Span("heap", section.start, section.size - values["_Min_Stack_Size"])
            if section.name == ".heap":
                return Span("heap", section.start, section.size)
        if "__StackOneTop" in values and "__end__" in values:
            # The Pico SDK's __HeapLimit is the minimum or the maximum, depending on its version.
            return Span("heap", values["__end__"], self._section_sizes.get(".heap", 0))
        return self.find_span("heap", *_HEAP_SYMBOLS)
