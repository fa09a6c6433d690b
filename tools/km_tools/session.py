"""Runs tools/replay on the streams of a trace, for `km fit`, `km report` and `km view`."""

import os
import sys
from array import array
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from subprocess import PIPE, Popen
from typing import NamedTuple

from . import ToolError
from .plans import Plan
from .stream import Stream, format_names
from .target import Target
from .toolchain import build_program
from .trace import Trace

MIN_PARALLEL_EVENTS = 10_000  # below this, starting another process costs more than its replays


class PassResult(NamedTuple):
    size: int  # 0 if the pass fails
    failing_line: int
    is_unsupported: int  # the allocator cannot perform that line's request at any size
    miss_count: int  # reloads of purged blocks
    missed_bytes: int


class Session(ExitStack):
    """Replays the streams of `trace` that have allocations, or only those named `region`. The
    replay processes are reused, and exit when the session is closed. Independent replays may run
    on `executor`."""

    def __init__(self, trace: Trace, target: Target, directory: Path, region: str | None = None):
        super().__init__()
        self.trace = trace
        self.target = target
        self.directory = directory
        streams = [stream for stream in trace.streams if stream.block_count]
        self.streams = [stream for stream in streams if region in (None, stream.name)]
        if not self.streams:
            names = format_names(streams)
            raise ToolError(f"{trace.path} has no allocations in {region!r}; it has {names}")
        self._command = build_program("replay", target)
        self._idle_processes: list[Popen[bytes]] = []
        for stream in self.streams:
            self.get_events_path(stream).write_bytes(stream.words)
        is_large = max(map(len, self.streams)) >= MIN_PARALLEL_EVENTS
        self.executor = self.enter_context(ThreadPoolExecutor(os.cpu_count() if is_large else 1))
        self._progress = None
        if is_large and sys.stderr.isatty():
            from tqdm import tqdm  # its import takes longer than a small trace's replays

            self._progress = self.enter_context(tqdm(desc="Replaying", unit=" passes", leave=False))

    def get_events_path(self, stream: Stream) -> Path:
        return self.directory / f"{self.trace.streams.index(stream)}.events"

    def run_pass(
        self, plan: Plan, size: int, offset: int = 0, history_prefix: str = ""
    ) -> PassResult:
        """Replays once in `size` bytes, `offset` bytes after the recorded address. replay/main.c
        describes the job."""
        try:
            process = self._idle_processes.pop()
        except IndexError:
            process = self.enter_context(
                Popen(self._command, cwd=self.directory, stdin=PIPE, stdout=PIPE)
            )
        assert process.stdin and process.stdout
        page_offset = (plan.stream.properties.get("at", 0) + offset) % 4096
        job = [self.get_events_path(plan.stream).name, plan.allocator, int(plan.is_recorded_kind)]
        job += [plan.policy, plan.budget, plan.count, page_offset, size, history_prefix, "\n"]
        process.stdin.write(" ".join(map(str, job)).encode())
        process.stdin.flush()
        if not (answer := process.stdout.read(8 * len(PassResult._fields))):
            raise ToolError(f"the {plan.allocator} replay exited with status {process.wait()}")
        self._idle_processes.append(process)
        if self._progress is not None:
            self._progress.update()
        return PassResult(*array("Q", answer))
