"""Reads the plan that make writes for a runner. It has one row a line:

board|NAME|FLASH COMMAND                  a board and its build options, for the rows below
KIND|NAME|SOURCE|IMAGE|REASON TO SKIP     KIND is `tests` (an image of TESTs), `program` (it passes
                                          by exiting with 0), or `rows` or `subject` (benchmarks)
junit|NAME|FILE                           pytest's report
failure|NAME                              a build that failed

After an empty line, the rows above it can run while make builds the next configuration.
"""

import argparse
import re
import shlex
import subprocess
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

MACRO = re.compile(r"^#define (\w+)\((.*?)\)(.*)", re.MULTILINE)


@dataclass
class Image:
    board: str
    flash: str
    kind: str
    name: str
    source: str = ""
    path: str = ""
    skip: str = ""

    @property
    def title(self) -> str:
        return f"{self.board} {self.name}"

    def run(
        self, arguments: str = "", directory: str | None = None, emulator_options: str = ""
    ) -> tuple[int, list[str]]:
        """Returns the exit status, and the lines of both output streams."""
        *settings, flash = (
            f"{word} {emulator_options}" if emulator_options and "EMULATOR=" in word else word
            for word in shlex.split(self.flash)
        )
        process = subprocess.run(
            [*settings, Path(flash).resolve(), Path(self.path).resolve(), arguments],
            cwd=directory,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        )
        return process.returncode, process.stdout.splitlines()

    def is_selected(self, only: re.Pattern[str]) -> bool:
        names = find_test_names(Path(self.source).read_text(encoding="utf-8"))
        return any(map(only.search, [self.name, *(f"{self.name}/{name}" for name in names)]))

    def select_numbers(self, listing: list[str], only: re.Pattern[str]) -> list[int]:
        """The numbers of the matching tests. `listing` is the output of run("list")."""
        names = [line.split()[1] for line in listing if line.startswith("test ")]
        return [n for n, name in enumerate(names, 1) if only.search(f"{self.name}/{name}")]


def read_plan() -> Iterator[Image]:
    """Reads standard input up to an empty line."""
    board = flash = ""
    for line in takewhile(str.strip, sys.stdin):
        kind, name, *fields = line.rstrip("\n").split("|", 4)
        if kind == "board":
            board, flash = name, "|".join(fields)
        else:
            name = Path(name).name if kind in ("tests", "rows", "subject") else name
            yield Image(board, flash, kind, name, *fields)


def find_test_names(source: str) -> list[str]:
    """The tests in a file, with those that its macros name after their arguments."""
    source = source.replace("\\\n", "")
    macros = {name: (parameters, body) for name, parameters, body in MACRO.findall(source)}
    names = re.findall(r"^(?:TEST|BENCH)\((\w+)\)", source, re.MULTILINE)
    for macro, arguments in re.findall(r"^(\w+)\(([\w, ]+)", source, re.MULTILINE):
        parameters, body = macros.get(macro, ("", ""))
        values = dict(zip(parameters.split(", "), arguments.split(", "), strict=False))
        for pasted in re.findall(r"\b(?:TEST|BENCH)\(([\w#]+)\)", body):
            names.append("".join(values.get(part, part) for part in pasted.split("##")))
    return names


def compile_pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise SystemExit(f"ONLY={text} is not a regular expression: {error}") from None


def create_parser(description: str) -> argparse.ArgumentParser:
    """The options that every runner takes. The plan arrives on standard input."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--only", type=compile_pattern, default="", help="matches file/test")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--list-images", metavar="SUFFIX", help="only print the files to build")
    return parser


def print_paths(images: Iterable[Image], suffix: str) -> None:
    print(*(Path(image.path).with_suffix(suffix) for image in images if not image.skip))
