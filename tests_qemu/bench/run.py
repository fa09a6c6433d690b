"""Runs the benchmark images of a plan, prints their tables, writes the CSV and checks limits."""

import argparse
import re
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from tqdm import tqdm

import cycle_model
from km_tools import ToolError
from plans import Image, create_parser, print_paths, read_plan
from replay import plan
from replay.plan import Replay
from rig.public_calls import find_omissions
from rig.report import Report, Summary


class Session:
    """Runs images, and collects errors so that one does not hide the other results."""

    def __init__(self, only: re.Pattern[str], plugin: Path | None) -> None:
        self.plugin = plugin
        self.only = only
        self.errors: list[str] = []
        self.skips: list[str] = []

    def run(
        self, image: Image, title: str, arguments: str = "", directory: str | None = None
    ) -> str:
        options = cycle_model.get_emulator_options(self.plugin, image.path) if self.plugin else ""
        status, lines = image.run(arguments, directory=directory, emulator_options=options)
        output = "".join(f"{line}\n" for line in lines)
        for name, reason in re.findall(r"^ok \d+ - (\w+) # SKIP (.*)", output, re.MULTILINE):
            self.skips.append(f"{title}/{name}: {reason}")
        if status:
            results = r"^(# (row|limits?|flat|unit) |ok |1\.\.).*\n"
            self.errors.append(f"{title}:\n{re.sub(results, '', output, flags=re.MULTILINE)}")
        return output

    def run_rows(self, image: Image) -> str:
        if self.only.search(image.name):
            return self.run(image, image.name)
        listing = self.run(image, image.name, "list").splitlines()
        numbers = image.select_numbers(listing, self.only)
        return "".join(self.run(image, image.name, f"{number} {number}") for number in numbers)

    def run_replay(self, image: Image, replay: Replay) -> Report:
        with tempfile.TemporaryDirectory() as directory:
            Path(directory, "job").write_bytes(replay.encode_job())
            statistics = Report()
            statistics.parse_output(self.run(image, replay.name, directory=directory))
        if self.plugin:
            cycle_model.convert_rows(statistics)
        statistics.add_row("peak_bytes", Summary(1, *[replay.workload.peak_bytes] * 2))
        return statistics

    def run_replays(self, image: Image, replays: list[Replay]) -> dict[Replay, Report]:
        """Replays one workload on one subject. If that reports its high-water mark, any more RAM
        would stay unused, so the pass is not repeated."""
        results: dict[Replay, Report] = {}
        known: Report | None = None
        for replay in replays:
            if known and replay.ram_bytes >= known.rows["ram_bytes"].worst:
                ram = Summary(1, replay.ram_bytes, replay.ram_bytes)
                results[replay] = replace(known, rows={**known.rows, "ram_bytes": ram})
                continue
            statistics = self.run_replay(image, replay)
            if "high_water" in statistics.rows:
                statistics.rows["ram_bytes"] = statistics.rows.pop("high_water")
                known = statistics
            if statistics.rows.keys() >= {"ram_bytes", "failures"}:
                results[replay] = statistics
        return results


def show_rows(session: Session, images: list[Image], pool: ThreadPoolExecutor) -> Report:
    report = Report()
    for output in pool.map(session.run_rows, images):
        report.parse_output(output)
    if report.rows:
        print_table(report, f"on {images[0].board}")
    return report


def print_table(report: Report, origin: str) -> None:
    print(f"{report.unit.capitalize()} a call {origin}, unless the name says otherwise\n")
    print(report.format_rows(), end="\n\n", flush=True)


def show_capture(capture: Path, csv: Path) -> list[str]:
    """Prints the rows in a board's UART output. Returns what failed."""
    report = Report()
    try:
        output = capture.read_text(encoding="utf-8", errors="replace")
        report.parse_output(output)
    except (OSError, ValueError) as error:
        raise ToolError(f"CAPTURE={capture} is unreadable: {error}") from None
    if not (report.rows and report.unit):
        raise ToolError(f"CAPTURE={capture} has no '# unit' and '# row' lines of a benchmark")
    print_table(report, f"in {capture}")
    report.write_csv(csv)
    print(f"{len(report.rows)} rows in {csv}")
    errors = re.findall(r"^not ok \d+ - (\w+)", output, re.MULTILINE)
    if not re.search(r"^1\.\.\d+", output, re.MULTILINE):
        errors.append(f"{capture}: it is truncated before the benchmark's last line")
    return errors + report.find_errors()


def show_replays(
    session: Session, subjects: dict[str, Image], replays: list[Replay], pool: ThreadPoolExecutor
) -> dict[Replay, Report]:
    groups = [list(g) for _, g in groupby(replays, lambda replay: replace(replay, ram=""))]
    results: dict[Replay, Report] = {}
    parts = pool.map(lambda group: session.run_replays(subjects[group[0].subject], group), groups)
    for part in tqdm(parts, "replays", len(groups), leave=False, disable=None):
        results |= part
    if results:
        print("Trace replays, in instructions and bytes\n")
        print(plan.format_results(results), end="\n\n")
    return results


def run_benchmarks(options: argparse.Namespace) -> list[str]:
    """Returns what failed."""
    only, csv = options.only, options.csv
    session = Session(only, options.cycle_model)
    images = list(read_plan())
    topics = [image for image in images if image.kind == "rows" and image.is_selected(only)]
    session.skips += [f"{image.name}: {image.skip}" for image in topics if image.skip]
    topics = [image for image in topics if not image.skip]
    subjects = {image.name: image for image in images if image.kind == "subject"}
    replays = [replay for replay in plan.list_replays() if only.search(replay.name)]
    if replays and not subjects:
        session.skips.append("replay: the traces need more RAM than this board has")
    replays = [replay for replay in replays if replay.subject in subjects]
    if not (topics or replays or session.skips):
        raise ToolError(f"No benchmark matches ONLY={only.pattern}")
    if options.list_images:
        names = {replay.subject for replay in replays}
        print_paths([*topics, *(subjects[name] for name in names)], options.list_images)
        return []

    with ThreadPoolExecutor(options.jobs) as pool:
        report = show_rows(session, topics, pool)
        for replay, statistics in show_replays(session, subjects, replays, pool).items():
            plan.add_rows(report, replay, statistics)
    report.write_csv(csv)
    for skip in session.skips:
        print("skipped", skip)
    check_count = len(report.limits) + len(report.flat_pairs)
    print(f"{len(report.rows)} rows in {csv}; {check_count} limits checked")
    has_every_topic = all(only.search(image.name) for image in images if image.kind == "rows")
    has_large_sizes = bool(subjects)  # only boards with megabytes of RAM run the replays
    omissions = find_omissions(report, has_large_sizes) if topics and has_every_topic else []
    return session.errors + report.find_errors() + omissions


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--csv", type=Path, required=True)
    parser.add_argument("--cycle-model", type=Path, help="the plugin to run the replays under")
    parser.add_argument("--capture", type=Path, help="a board's UART output, to report instead")
    options = parser.parse_args()
    try:
        if options.capture:
            errors = show_capture(options.capture, options.csv)
        else:
            errors = run_benchmarks(options)
    except ToolError as error:
        sys.exit(str(error))
    sys.exit("\n".join(f"FAILED {error}" for error in errors) or None)


if __name__ == "__main__":
    main()
