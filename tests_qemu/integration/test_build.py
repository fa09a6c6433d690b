"""The Makefile's targets and options."""

import os
import re
import shutil

import pytest

from support import ROOT, expect_failure, expect_success, make, run

HELLO = """#include "board.h"
#include "value.h"
#include <stdio.h>
#include <stdlib.h>
int main(void)
{
    void *block = malloc(16);
    printf("%s %d %u\\n", BOARD_NAME, VALUE, (unsigned)board_stack_size());
    free(block);
    return !block;
}
"""

UART = """#include "board.h"
void board_console_write(const char *bytes, size_t count, bool is_stderr)
{
    for (size_t i = 0; i < count && !is_stderr; i++)
        *(volatile uint32_t *)0x40013804 = (unsigned char)bytes[i];
}
"""


@pytest.fixture
def create_application(write_file):
    def create(name="hello"):
        write_file(f"{name}/value.h", "#ifndef VALUE\n#define VALUE 1\n#endif\n")
        expect_success(make("lib"))  # so that no warning of its own joins the output
        return f"APP={write_file(f'{name}/main.c', HELLO).parent}"

    return create


@pytest.fixture
def run_with_mocks(tmp_path, write_file):
    """Runs a command with shell scripts, given by name, first on PATH. Returns its output."""

    def run_command(mocks, *command):
        for name, script in mocks.items():
            write_file(f"mocks/{name}", f"#!/bin/sh\n{script}\n").chmod(0o755)
        return expect_success(run(*command, PATH=f"{tmp_path}/mocks:{os.environ['PATH']}"))

    return run_command


def test_unknown_board_lists_the_known_ones():
    expect_failure(make("BOARD=microbot"), "Unknown BOARD 'microbot'", "microbit", "mps2-an386")


def test_bad_option_or_application_is_named():
    expect_failure(make("DEBUG=yes"), "DEBUG=yes: choose from 0 1")
    expect_failure(make("APP=nowhere"), "APP=nowhere is not a directory")


def test_missing_tool_is_one_line_naming_its_package(tmp_path, create_application):
    for tool in ("make", "mkdir", "nproc"):
        os.symlink(shutil.which(tool), tmp_path / tool)
    process = run("make", "lib", f"BUILD_ROOT={tmp_path}/build", PATH=str(tmp_path))
    assert len(expect_failure(process, "package gcc-arm-none-eabi").splitlines()) == 1
    process = make("run", create_application(), "QEMU=qemu-system-absent")
    assert len(expect_failure(process, "package qemu-system-arm").splitlines()) == 1


def test_setup_installs_only_what_is_missing(run_with_mocks):
    mocks = {
        "sudo": 'exec "$@"',
        "apt-get": 'echo apt-get "$@"',
        "apt-cache": '[ "$2" = unheard-of ] || echo Candidate: 1.0',
        "dpkg-query": "echo here installed; echo removed config-files",
    }
    assert run_with_mocks(mocks, "make/install-packages", "here") == ""
    output = run_with_mocks(mocks, "make/install-packages", "here", "removed", "new", "unheard-of")
    assert "no package unheard-of" in output
    assert re.search(r"apt-get install [-a-z ]*recommends removed new\n", output)


def test_build_is_rebuilt_when_a_header_a_flag_or_the_map_changes(write_file, create_application):
    app = create_application()

    def expect_output(output, *settings):
        assert expect_success(make("run", app, *settings)) == f"mps2-an386 {output}\n"
        expect_success(make("--question", "firmware", app, *settings))

    expect_output("1 16384")
    write_file("hello/value.h", "#ifndef VALUE\n#define VALUE 2\n#endif\n")
    expect_output("2 16384")
    write_file("hello/app.mk", "APP_FLAGS = -DVALUE=3\n")
    expect_output("3 16384")
    conf = write_file("hello/memory.conf", "stack 4K\n")
    expect_output("3 4096")
    expect_output("3 2048", "STACK=2K")
    conf.unlink()
    expect_output("3 16384")


def test_every_image_comes_as_elf_bin_and_hex(create_application):
    app = create_application()
    for suffix in ("elf", "bin", "hex"):
        path = ROOT / f"build/mps2-an386/app/hello.{suffix}"
        path.unlink(missing_ok=True)
        expect_success(make(app))
        assert path.exists()


def test_each_libc_prints_and_allocates(write_file, create_application):
    app = create_application()
    for libc in ("newlib", "newlib-nano"):
        write_file("hello/app.mk", f"APP_LIBC = {libc}\n")
        assert expect_success(make("run", app)) == "mps2-an386 1 16384\n"


def test_board_and_an_application_can_live_outside_the_tree(
    tmp_path, write_file, create_application
):
    write_file(
        "my work/discovery/memory.conf",
        "flash 128K at 0x08000000\nbank ram 8K at 0x20000000\nstack 1K\narena rest\n",
    )
    board = write_file(
        "my work/discovery/board.mk",
        "FAMILY := cortex_m\nCPU_FLAGS := -mcpu=cortex-m3 -mthumb\n"
        "QEMU := qemu-system-arm -M stm32vldiscovery\n"
        f"QEMU_FLAGS := -serial file:{tmp_path}/uart\n",
    ).parent
    write_file("my work/discovery/uart.c", UART)
    process = make(
        "run",
        create_application("my work/first app"),
        f"BOARD={board}",
        "OPT=-O0",
        f"BUILD_ROOT={tmp_path}/build",
    )
    expect_success(process)
    assert (tmp_path / "uart").read_text() == "discovery 1 1024\n"


def test_clang_builds_the_whole_firmware():
    assert "moved intact" in expect_success(make("run", "APP=examples/standalone", "CLANG=1"))
    elf = ROOT / "build/mps2-an386/clang/examples/standalone.elf"
    assert "LLD 22" in run("readelf", "--string-dump=.comment", elf).stdout
    objects = [*elf.parents[1].glob("obj/**/*.o")]
    comments = run("readelf", "--string-dump=.comment", *objects).stdout
    assert "clang version 22" in comments
    assert "GCC" not in comments


def test_makefile_ignores_unrelated_mk_files(tmp_path, write_file):
    for entry in ROOT.iterdir():
        (tmp_path / entry.name).symlink_to(entry)
    write_file("my_project/rules.mk", "$(error a file of the user's was included)\n")
    expect_success(make("-C", tmp_path, "help"))


def test_host_build_requires_gcc_16(tmp_path, write_file):
    write_file("bin/gcc", "#!/bin/sh\necho 12\n").chmod(0o755)
    process = make("lib", "BOARD=host", f"TOOLCHAIN={tmp_path}", f"BUILD_ROOT={tmp_path}/build")
    expect_failure(process, "GCC 16 is missing", "make setup")


def test_setup_installs_only_the_tools_that_are_too_old(tmp_path, write_file, run_with_mocks):
    mocks = {
        "gcc": "echo 'gcc (Debian 12.2.0-14) 12.2.0'",
        "cmake": "echo cmake version 4.10.1",
        "node": "echo v18.19.0",
        "doxygen": "echo '1.18.0 (1a2b3c4)'",
        "micromamba": 'echo micromamba "$@"',
    }
    write_file("toolchain/python/conda-meta/ruff-1.0-0.json", "")
    output = run_with_mocks(
        mocks, "make/install-toolchain", tmp_path / "toolchain", "python ruff", "build meson"
    )
    assert re.findall(r"--prefix \S+ (.*)", output) == ["gcc=16 gxx=16", "nodejs=26", "meson"]


def test_game_fails_a_request_only_without_compaction():
    assert re.search(r"^failed requests +[1-9]\d* +0$", expect_success(make("run")), re.MULTILINE)


def test_soak_plays_a_million_frames_by_default(tmp_path):
    commands = expect_success(make("--dry-run", "soak-game", f"BUILD_ROOT={tmp_path}"))
    assert set(re.findall(r"-DGAME_FRAMES=(\d+)", commands)) == {"1000000"}
