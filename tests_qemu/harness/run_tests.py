"""Runs the test images of a plan, and prints one stream of TAP."""

import argparse
import re
import sys
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from xml.etree import ElementTree

from plans import Image, create_parser, print_paths, read_plan

EXIT_SKIPPED = 77
# A test's number, name and output; then, unless the image stopped, its verdict and any skip reason.
TEST = re.compile(
    r"# running (\d+) (\w+)(.*?)(?:(ok|not ok) \1 - \2(?: # SKIP ([^\n]*))?|\Z)", re.DOTALL
)
STACK = re.compile(r"^# stack (\d+) of (\d+)$", re.MULTILINE)

stack_peaks: list[tuple[int, int, str]] = []  # of the current board: used, size and image


@dataclass
class Result:
    name: str
    outcome: str  # passed, failed or skipped
    notes: list[str]  # what a failed test printed, or why one was skipped


def get_program_result(name: str, status: int, output: list[str]) -> Result:
    if status == EXIT_SKIPPED:
        return Result(name, "skipped", output[-1:])
    return Result(name, "failed" if status else "passed", [*output, f"exit status {status}"])


def accepts_arguments(image: Image) -> bool:
    """Without semihosting an image runs all of its tests, and cannot be resumed after a hang."""
    return "SEMIHOSTING=0" not in image.flash.split()


def run_range(image: Image, first: int = 1, last: int = 0, mode: str = "") -> Iterator[Result]:
    """Runs tests by number, and restarts the image after each one that stops it."""
    status, lines = image.run(f"{first} {last}{mode}")
    output = "\n".join(lines)
    stack_peaks.extend((int(used), int(size), image.name) for used, size in STACK.findall(output))
    is_status_explained = status == 0
    for test in TEST.finditer(output):
        number, name, text, verdict, skip_reason = test.groups()
        title, notes = f"{image.title}/{name}", text.splitlines()
        if skip_reason is not None:
            yield Result(title, "skipped", [skip_reason])
        elif verdict:
            is_status_explained |= verdict != "ok"
            yield Result(title, "passed" if verdict == "ok" else "failed", notes)
        else:
            if "# runner: again without -icount" in notes and not mode:
                free_running = replace(image, flash=re.sub(r"-icount [\w=,]+", "", image.flash))
                yield from run_range(free_running, int(number), int(number), " free")
            else:
                outcome = "passed" if "# runner: must fail" in notes and status else "failed"
                yield Result(title, outcome, [*notes, f"exit status {status}"])
            if int(number) != last and accepts_arguments(image):
                yield from run_range(image, int(number) + 1, last)
            return
    if not (is_status_explained and "\n1.." in output):
        yield Result(image.title, "failed", [*lines[-40:], f"exit status {status}"])


def read_junit(path: Path) -> Iterator[Result]:
    if not path.exists():
        yield Result("pytest", "failed", [f"pytest did not write {path}"])
        return
    for case in ElementTree.parse(path).iter("testcase"):
        module = case.get("classname", "").rpartition(".")[2].replace("_", "-", 1)
        name = f"{module}/{case.get('name', '').removeprefix('test_')}"
        if errors := [*case.iter("failure"), *case.iter("error")]:
            yield Result(name, "failed", (errors[0].text or "").splitlines())
        else:
            reasons = [skip.get("message", "") for skip in case.iter("skipped")]
            yield Result(name, "skipped" if reasons else "passed", reasons)


def run_image(image: Image, options: argparse.Namespace) -> list[Result]:
    if image.kind == "junit":
        return list(read_junit(Path(image.source)))
    if image.kind == "failure":
        return [Result(image.name, "failed", [])]
    if not image.is_selected(options.only):
        return []
    if image.skip:
        return [Result(image.title, "skipped", [image.skip])]
    if image.kind == "program":
        return [get_program_result(image.title, *image.run())]
    if not accepts_arguments(image) or (options.only.search(image.name) and not options.isolate):
        return list(run_range(image))
    status, listing = image.run("list")
    if status:
        return [get_program_result(image.title, status, listing)]
    numbers = image.select_numbers(listing, options.only)
    return [result for number in numbers for result in run_range(image, number, number)]


def run_plan(options: argparse.Namespace) -> Iterator[Result]:
    with ThreadPoolExecutor(options.jobs) as pool:
        while images := list(read_plan()):
            for results in pool.map(lambda image: run_image(image, options), images):
                yield from results
            if stack_peaks and not options.failures_only:
                used, size, name = max(stack_peaks)
                board = images[-1].board
                print(f"# {board}: stack high-water mark {used} of {size} bytes, in {name}")
            stack_peaks.clear()


def print_result(number: int, result: Result) -> None:
    if result.outcome == "failed":
        print(f"not ok {number} - {result.name}")
        for note in filter(None, result.notes):
            print("#", note.removeprefix("# "))
    elif result.outcome == "skipped":
        print(f"ok {number} - {result.name} # SKIP", *result.notes)
    else:
        print(f"ok {number} - {result.name}")
    sys.stdout.flush()


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--isolate", action="store_true", help="start an image for each test")
    parser.add_argument("--failures-only", action="store_true")
    options = parser.parse_args()
    if options.list_images:
        selected = (image for image in read_plan() if image.is_selected(options.only))
        return print_paths(selected, options.list_images)

    totals: Counter[str] = Counter()
    failures = []
    for number, result in enumerate(run_plan(options), 1):
        totals[result.outcome] += 1
        if result.outcome == "failed":
            failures.append(result.name)
        if result.outcome == "failed" or not options.failures_only:
            print_result(number, result)
    if not totals:
        sys.exit(f"No test matches ONLY={options.only.pattern}")
    print(f"1..{totals.total()}")
    for name in failures:
        print(f"# failed: {name}")
    skipped = f", {totals['skipped']} skipped" if totals["skipped"] else ""
    print(f"{totals['passed']} passed, {totals['failed']} failed{skipped}")
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main()
