"""Each source here compiles as it is, and must not with ERROR_CASE set to one of its numbers."""

import re
from pathlib import Path

import pytest

from freestanding import M0, WARNINGS
from support import INCLUDE, expect_failure, expect_success, run

ERROR_CASE = re.compile(r"^#elif ERROR_CASE == (\d+)(?: /\* (.*) \*/)?", re.MULTILINE)


@pytest.mark.parametrize(
    ("file_name", "language"),
    [
        ("handle_kinds.c", "-std=c11"),
        ("handle_kinds.c", "-xc++ -std=c++17"),
        ("immovable.cpp", "-std=c++17"),
    ],
)
def test_each_error_case_fails_to_compile(file_name, language):
    source = Path(__file__).with_name(file_name)
    command = [*M0.split(), *language.split(), "--specs=picolibc.specs", INCLUDE, "-fsyntax-only"]
    expect_success(run(*command, *WARNINGS, source))
    error_cases = ERROR_CASE.findall(source.read_text())
    assert error_cases
    for number, expected_message in error_cases:
        flags = [f"-DERROR_CASE={number}", "-fno-diagnostics-show-caret"]
        expect_failure(run(*command, *flags, source, LC_ALL="C"), expected_message)
