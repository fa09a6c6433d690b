"""Stack depths from the files that GCC's -fcallgraph-info=su writes."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from .. import ToolError

_FRAME = re.compile(r'title: "(.+?)".*\\n(\d+) bytes \((.+?)\)')
# Leaves out libgcc's helpers, and __indirect_call, which stands for any pointer.
_CALL = re.compile(r'sourcename: "(.+?)" targetname: "(?!__)(.+?)"')
_DIRECTORY = re.compile(r'(?<=: )"[^"\\]*/')


class CallGraph:
    """A static function is named `file.c:name`."""

    def __init__(self, files: Iterable[Path]) -> None:
        text = _DIRECTORY.sub('"', "".join(map(Path.read_text, files)))
        self.frame_sizes = {
            function: None if kind == "dynamic" else int(size)
            for function, size, kind in _FRAME.findall(text)
        }
        self.depths: dict[str, int] = {}  # of each function that get_depth() has reached
        self._callees = defaultdict(set)
        for caller, callee in _CALL.findall(text):
            self._callees[caller].add(callee)

    def get_depth(self, function: str, *callers: str) -> int:
        """The frames of the deepest chain of direct calls. A tail call counts as a call."""
        if function in callers:
            raise ToolError(f"{function} is recursive")
        if (frame_size := self.frame_sizes.get(function)) is None:
            raise ToolError(f"the size of {function}'s frame is not known")
        if function not in self.depths:
            below = [self.get_depth(each, function, *callers) for each in self._callees[function]]
            self.depths[function] = frame_size + max(below, default=0)
        return self.depths[function]
