"""`km view`: one HTML page that shows a trace's blocks by address and time."""

import base64
import json
import zlib
from argparse import Namespace
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from string import Template

from . import TOOLS, report
from .history import COLUMNS, History, replay_history
from .plans import Policy, get_allocator
from .session import Session
from .stream import Op
from .trace import Trace


def run_command(session: Session, options: Namespace) -> int:
    """Writes the page. Returns the exit status."""
    trace, jobs = session.trace, []
    compared_names = {each.name.rpartition("/")[0] for each in trace.streams if each.is_comparison}
    for stream in sorted(session.streams, key=lambda s: (s.kind != "reloc", s.kind != "heap")):
        kind = options.allocator or get_allocator(stream)
        names = [kind] if options.allocator or stream.kind else ["reloc", "heap"]
        jobs += [(stream, name, options.budget, options.ram) for name in names]
        if (
            kind == stream.kind == "reloc"
            and options.budget is None
            and stream.name not in compared_names
            and Op.COMPACT in stream.get_column("op")
        ):
            jobs.append((stream, kind, 0, options.ram))
    histories = session.executor.map(lambda job: replay_history(session, *job), jobs)
    data = {
        "trace": trace.path.name,
        "hasFrames": trace.frame_count > 0,
        "siteNames": trace.format_sites(),
        "replays": [_encode_history(session, each, options.budget) for each in histories],
    }
    # In page.html, $plot_js stands for the text of plot.js, and so on.
    files = {
        path.name.replace(".", "_"): path.read_text(encoding="utf-8")
        for path in (TOOLS / "view").iterdir()
    }
    text = json.dumps(data).replace("<", "\\u003c")  # so that no name can close the element
    page = Template(files["page_html"]).substitute(files, data=text)
    options.output.write_text(page, encoding="utf-8")
    print(f"Open {options.output}")
    return 0


def _encode_history(session: Session, history: History, budget: int | None) -> dict[str, object]:
    trace, stream, plan = session.trace, history.stream, history.plan
    is_simulated = plan.policy == Policy.STEPS and budget is None
    refused_count = 0 if is_simulated else stream.refused_count
    reasons = Counter(history.failures["status"]).items()
    return {
        "name": stream.name,
        "label": (stream.name or plan.allocator) + " without compaction" * is_simulated,
        "isRelocatable": plan.allocator == "reloc",
        "bytes": history.extent,
        "overhead": history.overhead,
        "controlEnd": report.get_control_end(history),
        "events": history.event_count,
        "refusedCount": refused_count,
        "warnings": list(_list_warnings(trace, history, refused_count)),
        "statistics": list(_list_statistics(session, history)),
        "statuses": history.statuses,
        "failureSummary": ", ".join(
            f"{count:,} {history.statuses[status]}" for status, count in reasons
        ),
        "sites": report.track_blocks(trace, stream)[1],
        "blocking": [row["blocking"] for row in report.explain_failures(trace, history)],
        # Each column is compressed separately, because similar values compress better.
        "tables": {
            name: {
                column: base64.b64encode(zlib.compress(words, 1)).decode()
                for column, words in getattr(history, name).items()
            }
            for name in COLUMNS
        },
    }


def _list_warnings(trace: Trace, history: History, refused_count: int) -> Iterator[str]:
    if trace.lost_count:
        yield (
            f"The recorder lost {trace.lost_count:,} events. This page ends where the first went "
            f"missing, at trace line {trace.lost_line:,}."
        )
    if history.event_count < len(history.stream):
        yield (
            "There are too many blocks and moves to draw. This page ends after "
            f"{history.event_count:,} of {len(history.stream):,} events."
        )
    if refused_count not in (0, len(history.failures["time"])):
        yield (
            f"The firmware was refused {refused_count:,} requests, which this replay does not "
            "match. Any of them that succeeds here is freed at once."
        )


def _list_statistics(session: Session, history: History) -> Iterator[tuple[str, object, str]]:
    """The name, the value and a note for each."""
    plan, frames = history.plan, history.frames
    yield "Allocator", plan.allocator, plan.describe_calls()
    note = history.size_source + ", with added memory" * (history.extent > history.size)
    yield "RAM", history.extent, note
    yield "Peak use", history.peak, f"{int(100 * history.peak / history.extent + 0.5)}% of RAM"
    yield "Failed requests", len(history.failures["time"]), ""
    if plan.allocator == "reloc":
        first_event = min(history.placements["start"], default=history.event_count)
        frame_count = len(frames["time"]) - bisect_left(frames["time"], first_event)
        moved_bytes = sum(frames["stepBytes"] + frames["onDemandBytes"])
        note = f"{int(moved_bytes / max(frame_count, 1) + 0.5):,} a frame"
        yield "Bytes moved", moved_bytes, note
    yield "Events", history.event_count, str(session.target)
