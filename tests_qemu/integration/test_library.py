"""What the library guarantees to a user's own build system."""

import re

import pytest

from freestanding import M0, NON_DEFAULT_OPTIONS, WARNINGS, find_violations
from support import INCLUDE, ROOT, SOURCES, expect_failure, expect_success, make, run

HEADERS = sorted((ROOT / "kernel_mem/include/kernel_mem").rglob("*.h"))
PUBLIC_HEADERS = [header for header in HEADERS if header.parent.name == "kernel_mem"]
FREESTANDING_HEADERS = {
    "float.h",
    "iso646.h",
    "limits.h",
    "stdalign.h",
    "stdarg.h",
    "stdbool.h",
    "stddef.h",
    "stdint.h",
    "stdnoreturn.h",
}


def read_includes(path):
    return set(
        re.findall(
            r"^#include <(?:kernel_mem/(?:internal/)?)?(.+)>", path.read_text(), re.MULTILINE
        )
    )


def test_it_needs_only_libgcc_and_exports_only_km_names():
    assert find_violations(M0, "-Os") == []


def test_it_includes_only_freestanding_headers():
    allowed = FREESTANDING_HEADERS | {header.name for header in HEADERS}
    for path in [*SOURCES, *ROOT.glob("kernel_mem/src/*/*.h"), *HEADERS]:
        assert read_includes(path) - allowed == set(), path


def test_builtins_attributes_and_assembly_are_only_in_the_port_header():
    for path in [*SOURCES, *ROOT.glob("kernel_mem/src/*/*.h"), *HEADERS]:
        if path.name != "port.h":
            assert not (
                re.findall(r"__(?:builtin_\w+|attribute__|asm__|atomic_\w+)", path.read_text())
            ), path


def test_each_header_compiles_alone_as_c_and_as_cpp(write_file):
    units = [
        write_file(f"{header.stem}.c", f'#include "{header}"\nint used;\n') for header in HEADERS
    ]
    for language in (["-std=c11"], ["-std=c23"], ["-xc++", "-std=c++11"], ["-xc++", "-std=c++23"]):
        expect_success(run("gcc", *language, *WARNINGS, INCLUDE, "-fsyntax-only", *units))


def test_inline_calls_draw_no_warning_at_og(write_file):
    """-Og inlines, but does not prove that an output parameter is set before its use."""
    program = write_file(
        "inline.c",
        "#include <kernel_mem/kernel_mem.h>\n"
        "void *allocate(km_heap *heap, size_t size) { return km_heap_alloc(heap, size); }\n"
        "void *look_up(km_reloc *heap, km_handle block) { return km_reloc_get(heap, block); }\n",
    )
    expect_success(run(*M0.split(), *WARNINGS, INCLUDE, "-Og", "-S", "-o-", program))


def test_kernel_mem_h_includes_every_header():
    umbrella = ROOT / "kernel_mem/include/kernel_mem/kernel_mem.h"
    reached = expect_success(run("gcc", INCLUDE, "-MM", umbrella))
    for header in PUBLIC_HEADERS:
        assert f"/{header.name}" in reached


def test_mixed_options_fail_to_link(tmp_path, write_file):
    expect_success(make("lib", "BOARD=microbit"))
    allocators = ("arena", "heap", "reloc", "stack", "double_stack", "frame", "pool")
    # An object that only allocates or frees refers to the slow paths of the inline calls.
    slow_paths = ("heap_free_checked", "pool_free_slow_path", "bump_report_alloc_failure")
    calls = [f"km_{name}_init" for name in allocators] + [f"km_{name}" for name in slow_paths]
    program = write_file(
        "mixed.c",
        "#include <kernel_mem/kernel_mem.h>\n"
        + "".join(f"void (*use_{name})(void) = (void (*)(void)){name};\n" for name in calls),
    )

    def link(*options):
        return run(
            *M0.split(),
            INCLUDE,
            *options,
            "-nostdlib",
            "-Wl,-e0",
            program,
            "build/microbit/libkernel_mem.a",
            "-lgcc",
            "-o",
            tmp_path / "mixed",
        )

    expect_success(link())
    expect_success(link("-DKM_PLAIN_C=1"))
    for option in [*NON_DEFAULT_OPTIONS.split(), "-DKM_ALIGNMENT=16"]:
        expect_failure(link(option), *(f"`{name}_locks" for name in calls))


def test_link_name_has_the_alignment_however_it_is_written(write_file):
    program = write_file(
        "alignment.c",
        "#include <kernel_mem/heap.h>\n"
        '_Static_assert(_Generic(KM_ALIGNMENT, size_t: KM_ALIGNMENT) == EXPECTED, "");\n'
        "km_heap *(*const init)(void *, size_t) = km_heap_init;\n",
    )

    def compile_program(value, expected):
        options = [f"-DKM_ALIGNMENT={value}", f"-DEXPECTED={expected}"]
        return run("gcc", *WARNINGS, INCLUDE, *options, "-S", "-o-", program)

    for value, expected in {"8": 8, "16U": 16, "((size_t)16)": 16, "(1 << 6)": 64}.items():
        assert f"_wide1_alignment{expected}\n" in expect_success(compile_program(value, expected))
    for value in (4, 24, 128):
        expect_failure(compile_program(value, value), "KM_ALIGNMENT must be 8, 16")


def test_smallest_heaps_are_usable_or_refused_at_largest_alignment(tmp_path, write_file):
    program = write_file(
        "small.c",
        """#include <kernel_mem/heap.h>
        static _Alignas(64) char memory[1024];
        int main(void)
        {
            for (size_t offset = 0; offset < 64; offset++) {
                for (size_t bytes = KM_HEAP_MIN_BYTES; bytes <= KM_HEAP_BYTES(1, 1); bytes++) {
                    km_heap *heap = km_heap_init(memory + offset, bytes);
                    if (heap ? km_heap_check(heap) != KM_OK || !km_heap_alloc(heap, 1)
                             : bytes == KM_HEAP_BYTES(1, 1))
                        return 1;
                }
            }
        }
        """,
    )
    sources = [path for path in SOURCES if path.parent.name in ("core", "heap")]
    executable = tmp_path / "small"
    expect_success(run("gcc", INCLUDE, "-DKM_ALIGNMENT=64", program, *sources, "-o", executable))
    expect_success(run(executable))


def test_source_files_have_unique_base_names():
    """Some IDEs put every object in one directory."""
    assert len({source.name for source in SOURCES}) == len(SOURCES)


def test_cpp_headers_are_valid_cpp17(write_file):
    headers = sorted(ROOT.glob("kernel_mem/**/*.hpp"))
    assert headers
    unit = write_file("all.cpp", "".join(f'#include "{header}"\n' for header in headers))
    expect_success(run("g++", "-std=c++17", *WARNINGS, INCLUDE, "-fsyntax-only", unit))


@pytest.mark.parametrize("target", ["avr", "msp430"])
def test_16_bit_target_is_a_compile_error(target):
    header = ROOT / "kernel_mem/include/kernel_mem/heap.h"
    process = run(
        "clang-22", f"--target={target}", "-ffreestanding", INCLUDE, "-fsyntax-only", header
    )
    expect_failure(process, "requires int and size_t of at least 32 bits")


FAILING_ASSERTION = """#include <kernel_mem/assertion.h>
#include <stdio.h>
#include <stdlib.h>
#ifdef OWN_HANDLER
void km_assert_fail(const char *site) { printf("handler %s", site), exit(3); }
#endif
int main(void)
{
    int evaluation_count = 0;
    KM_ASSERT(++evaluation_count == 2);
    return evaluation_count;
}
"""


@pytest.mark.parametrize(
    ("flags", "expected_status", "expected_output"),
    [
        ([], 0, ""),
        (["-DKM_DEBUG=1", "-DKM_ASSERTIONS=0"], 0, ""),
        (["-DKM_DEBUG=1"], "signal", ""),
        (["-DKM_ASSERTIONS=1", "-DOWN_HANDLER"], 3, "handler main.c:10"),
        (["-DKM_ASSERT(condition)=((condition) ? (void)0 : exit(4))"], 4, ""),
    ],
    ids=["release", "disabled", "debug", "own_handler", "own_macro"],
)
def test_assertion_follows_the_build_options(
    tmp_path, write_file, flags, expected_status, expected_output
):
    write_file("main.c", FAILING_ASSERTION)
    default_handler = ROOT / "kernel_mem/src/core/assertion.c"
    expect_success(run("gcc", *WARNINGS, INCLUDE, *flags, "main.c", default_handler, cwd=tmp_path))
    process = run(tmp_path / "a.out", cwd=tmp_path)
    status = "signal" if process.returncode < 0 else process.returncode
    assert (status, process.stdout) == (expected_status, expected_output)
