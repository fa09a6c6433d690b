"""Runs the tools as a user would."""

import re

from tests_qemu.integration.support import ROOT, expect_failure, expect_success, make

TRACES = ROOT / "tests_qemu/traces"
SAMPLE_APP = "APP=tools/tests/sample_app"
# Each set of options costs a build of the library and one for the host, so the tests share these.
SMALL_BUILD = ["OPT=-Os", "LTO=1", "CFLAGS=-DKM_HEAP_CACHE=0", "HANDLES=32"]
RV32_BUILD = ["BOARD=virt", "OPT=-O0"]


def run_make(*arguments):
    return expect_success(make(*arguments))


def run_failing_make(*arguments):
    output = expect_failure(make(*arguments))
    assert "Traceback" not in output
    return output


def record_sample_app(directory, *options):
    run_make("trace", SAMPLE_APP, f"TRACE={directory}/sample_app.trace", *options)
    return directory / "sample_app.trace"


def find_min_size(trace, allocator, *options):
    report = run_make("fit", f"TRACE={trace}", f"ALLOCATOR={allocator}", *options)
    return int(re.fullmatch(r"(\d+) bytes", report.splitlines()[-1])[1])
