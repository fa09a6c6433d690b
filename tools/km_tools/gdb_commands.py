"""The `km` commands of gdb. tools/km_gdb.py loads them; docs/debugging.md describes them."""

import inspect
from collections.abc import Callable
from contextlib import closing

import gdb  # type: ignore[import-not-found, import-untyped, unused-ignore]

from . import ToolError
from .snapshot import Allocator, Block, Snapshot
from .text import format_table

NO_ALLOCATORS = "No allocator has been initialised yet."


def _find_allocator(snapshot: Snapshot, text: str) -> Allocator:
    """`text` is a name from `km list`, or else an expression for the allocator's address."""
    allocators = snapshot.list_allocators()
    for allocator in allocators:
        if allocator.name == text:
            return allocator
    try:
        value = gdb.parse_and_eval(text)
        is_array = value.type.strip_typedefs().code == gdb.TYPE_CODE_ARRAY
        address = int(value.address or 0) if is_array else int(value)
    except gdb.error as error:
        names = ", ".join(allocator.name for allocator in allocators) or "none"
        raise ToolError(f"{error} The allocators are: {names}") from None
    if found := snapshot.read_allocator(address, text):
        return found
    raise ToolError(f"there is no allocator at {address:#x}")


def _print_blocks(snapshot: Snapshot, blocks: list[Block]) -> None:
    rows = [["address", "bytes", "state", "handle", "site"]]
    for address, size, is_live, is_pinned, handle, site in blocks:
        state = "pinned" if is_pinned else "live" if is_live else "free"
        handle_text = hex(handle) if handle else ""
        rows.append([hex(address), str(size), state, handle_text, snapshot.read_string(site)])
    columns = [i for i in range(5) if i < 3 or any(row[i] for row in rows[1:])]
    print(format_table([[row[i] for i in columns] for row in rows], ">><<<", ""))


def list_allocators(snapshot: Snapshot) -> None:
    """List the allocators, with their statistics and their latest failure.
    Usage: km list"""
    rows = [["name", "kind", "address", "size", "used", "free", "peak", "refused", "last failure"]]
    for name, kind, address, *stats, status in snapshot.list_allocators():
        rows.append([name, kind, hex(address), *map(str, stats), "" if status == "ok" else status])
    print(format_table(rows, "<<>>>>>><", "") if rows[1:] else NO_ALLOCATORS)


def walk_allocator(snapshot: Snapshot, name: str) -> None:
    """Show each live and free block of an allocator, and check its integrity.
    Usage: km walk ALLOCATOR
    ALLOCATOR is a name from `km list`, or an expression for its address."""
    allocator = _find_allocator(snapshot, name)
    blocks, error = snapshot.walk_blocks(allocator)
    _print_blocks(snapshot, blocks[:1000] if error else blocks)
    sizes = [block.size for block in blocks if block.is_live]
    if error:
        print(f"The walk stopped: {error}")
    else:
        print(
            f"{len(sizes)} live, {sum(sizes)} bytes. Check: {snapshot.check_integrity(allocator)}"
        )


def check_allocators(snapshot: Snapshot) -> None:
    """Run every allocator's integrity check.
    Usage: km check"""
    rows = [[a.name, a.kind, snapshot.check_integrity(a)] for a in snapshot.list_allocators()]
    print(format_table(rows, "<<<", "") or NO_ALLOCATORS)


def resolve_handle(snapshot: Snapshot, name: str, expression: str) -> None:
    """Find the block that a handle refers to, and put its address in $block.
    Usage: km handle ALLOCATOR HANDLE
    HANDLE is a number, or an expression for a km_handle or a handle pool's handle."""
    allocator = _find_allocator(snapshot, name)
    if allocator.kind not in ("reloc", "slots"):
        raise ToolError(f"{name} is a {allocator.kind}, which has no handles")
    value = gdb.parse_and_eval(expression)
    if (value_type := value.type.strip_typedefs()).code == gdb.TYPE_CODE_STRUCT:
        value = value[value_type.fields()[0]]
    handle = int(value) % (1 << 8 * value.type.sizeof)
    lines, error = snapshot.query("handle", allocator.address, handle)
    if error:
        raise ToolError(error)
    address = int(lines[0])
    gdb.set_convenience_variable("block", gdb.parse_and_eval(f"(void *){address:#x}"))
    if not address:
        print(f"{handle:#x} is {'stale: its block was freed' if handle else 'the null handle'}")
    elif blocks := [b for b in snapshot.walk_blocks(allocator)[0] if b.address == address]:
        _print_blocks(snapshot, blocks[:1])
    else:
        print(f"{handle:#x} is at {address:#x}")


class _Command(gdb.Command):  # type: ignore[misc]
    def __init__(self, name: str, function: Callable[..., None]) -> None:
        self.__doc__ = inspect.getdoc(function)
        self._function = function
        super().__init__(name, gdb.COMMAND_DATA, gdb.COMPLETE_EXPRESSION)

    def invoke(self, text: str, _from_terminal: bool) -> None:
        self.dont_repeat()
        arguments = gdb.string_to_argv(text)
        count = self._function.__code__.co_argcount - 1
        if 0 < count < len(arguments):  # the last may be an expression that contains spaces
            arguments[count - 1 :] = [" ".join(arguments[count - 1 :])]
        if len(arguments) != count:
            raise gdb.GdbError(self.__doc__)
        try:
            with closing(Snapshot()) as snapshot:
                if not snapshot.target:
                    raise ToolError("the program links no allocator of this kernel_mem version")
                self._function(snapshot, *arguments)
        except (ToolError, gdb.error) as error:
            raise gdb.GdbError(str(error)) from None


class _Prefix(gdb.Command):  # type: ignore[misc]
    """Inspect kernel_mem's allocators. These commands only read the target's memory."""

    def invoke(self, _text: str, _from_terminal: bool) -> None:
        gdb.execute("help km")


def register_commands() -> None:
    _Prefix("km", gdb.COMMAND_DATA, gdb.COMPLETE_NONE, True)
    _Command("km list", list_allocators)
    _Command("km check", check_allocators)
    _Command("km walk", walk_allocator)
    _Command("km handle", resolve_handle)
