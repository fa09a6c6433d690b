"""A target's data layout and library options."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from . import ToolError

# The layout of `build_options` in kernel_mem/src/core/base.c.
_BUILD_OPTIONS = re.compile(rb"kmO\xb1([\x04\x08][\x08\x10\x20][\x01\x04][\x00-\x1f])")
_CHOICES = {"pointer": (4, 8), "alignment": (8, 16, 32), "enum": (1, 4), "handles": (32, 64)}


@dataclass(frozen=True)
class Target:
    """Everything that determines block placement. The defaults are those of a Cortex-M build."""

    pointer: int = 4
    alignment: int = 8
    enum: int = 1
    locks: int = 0
    debug: int = 0
    handles: int = 64
    recording: int = 0
    cache: int = 1

    def __post_init__(self) -> None:
        for key, value in vars(self).items():
            if value not in (allowed := _CHOICES.get(key, (0, 1))):
                raise ToolError(f"the target's {key} is {value}, but must be one of {allowed}")

    def __str__(self) -> str:
        options = {"locks": self.locks, "debug": self.debug, "32-bit handles": self.handles == 32}
        options["no heap cache"] = not self.cache
        enabled = [name for name, is_enabled in options.items() if is_enabled]
        return ", ".join([f"{8 * self.pointer}-bit", f"{self.alignment}-byte alignment", *enabled])

    def get_compiler_flags(self) -> list[str]:
        return [
            "-fshort-enums" if self.enum == 1 else "-fno-short-enums",
            f"-DKM_ALIGNMENT=((size_t){self.alignment})",
            f"-DKM_LOCKS={self.locks}",
            f"-DKM_DEBUG={self.debug}",
            f"-DKM_HANDLES_64={int(self.handles == 64)}",
            f"-DKM_RECORDING={self.recording}",
            f"-DKM_HEAP_CACHE={self.cache}",
            "-DKM_ASSERTIONS=0",  # a corrupt allocator must be reported, not trap
            "-DKM_PLAIN_C=0",
        ]


def read_target(segments: Iterable[bytes]) -> Target | None:
    """Reads the build options record in an image. None if the image links no allocator."""
    for match in filter(None, map(_BUILD_OPTIONS.search, segments)):
        pointer, alignment, enum, flags = match[1]
        locks, debug, has_wide_handles, recording, cache = (flags >> bit & 1 for bit in range(5))
        handles = 64 if has_wide_handles else 32
        return Target(pointer, alignment, enum, locks, debug, handles, recording, cache)
    return None
