"""The adapters on each libc, with and without KM_LOCKS. adapters.mk declares the images."""

import re
import shlex

import pytest

from support import ROOT, expect_failure, expect_success, make, run

LIBCS = ["picolibc", "newlib", "newlib-nano"]
LIBC_ALLOCATOR_MEMBER = re.compile(
    r"/lib[cg](?:_nano)?\.a\((?:lib_a-|libc_a-|libc_stdlib_)?(?:nano-)?"
    r"(?:(?:m|c|re|v|pv)alloc[rf]?|malign|freer|mallinfor|mstats|nano-malloc-[a-z_]*)(?:\.c)?\.o\)"
)
SBRK_SYMBOL = re.compile(r"^ +0x[0-9a-f]+ +_?sbrk(?:_r)?$", re.MULTILINE)
ABORT_STATUS = 134


class Images:
    def __init__(self, locks):
        self.options = ["ASSERTIONS=1", f"LOCKS={locks}"]
        output = expect_success(make("adapter-images", *self.options))
        directory, emulator = output.splitlines()[-2:]
        self.directory = ROOT / directory
        self.emulator = shlex.split(emulator)

    def find_libc_heap(self, name):
        """The members of libc's allocator, and the definitions of sbrk, in the link map."""
        link_map = (self.directory / f"{name}.map").read_text()
        _, linked = link_map.split("Linker script and memory map")
        return LIBC_ALLOCATOR_MEMBER.findall(linked), SBRK_SYMBOL.findall(linked)

    def run(self, name):
        semihosting = ["-semihosting-config", "enable=on,target=native,arg="]
        image = self.directory / f"{name}.elf"
        return run("timeout", 120, *self.emulator, *semihosting, "-kernel", image)

    def run_adapted(self, name):
        assert self.find_libc_heap(name) == ([], [])
        return self.run(name)

    def run_with_symbols(self, symbols):
        flags = " ".join(f"-Wl,--defsym={symbol}" for symbol in symbols.split())
        image = self.directory.relative_to(ROOT) / "bounds.elf"
        expect_success(make(image, f"adapters/bounds.LINK_FLAGS={flags}", *self.options))
        return self.run_adapted("bounds")


@pytest.fixture(scope="module", params=[0, 1], ids=["default", "locks"])
def images(request):
    return Images(locks=request.param)


def expect_tests_pass(process, source):
    """Only the tests of newlib's reentrant forms may be absent."""
    output = expect_success(process)
    test_count = (ROOT / "tests_qemu/unit" / source).read_text().count("\nTEST(")
    assert len(re.findall(r"^ok \d+ ", output, re.MULTILINE)) >= test_count - 1, output
    assert "not ok" not in output


def expect_abort(process, pattern):
    assert process.returncode == ABORT_STATUS, process.stdout
    assert re.search(pattern, expect_failure(process), re.DOTALL), process.stdout


@pytest.mark.parametrize("optimisation", ["O2", "Os", "lto"])
@pytest.mark.parametrize("libc", LIBCS)
def test_family_passes_its_unit_tests(images, libc, optimisation):
    expect_tests_pass(images.run_adapted(f"family/{libc}_{optimisation}"), "malloc.c")


@pytest.mark.parametrize("libc", LIBCS)
def test_adapter_in_an_archive_replaces_the_allocator_of_libc(images, libc):
    assert "opened" in expect_success(images.run_adapted(f"from_archive/{libc}"))


@pytest.mark.parametrize("libc", LIBCS)
def test_without_the_adapter_the_map_shows_the_allocator_of_libc_and_sbrk(images, libc):
    assert all(images.find_libc_heap(f"unadapted/{libc}"))
    assert "opened" in expect_success(images.run(f"unadapted/{libc}"))


@pytest.mark.parametrize("location", ["object", "archive", "over_freertos"])
def test_each_call_takes_the_malloc_lock_of_the_program_once(images, location):
    assert "2 locks, 2 unlocks" in expect_success(images.run_adapted(f"lock/{location}"))


@pytest.mark.parametrize("libc", LIBCS)
def test_freertos_adapter_supplies_the_lock_of_libc(images, libc):
    expect_tests_pass(images.run_adapted(f"freertos/{libc}"), "freertos_malloc.c")
    assert all(images.find_libc_heap(f"freertos_unadapted/{libc}"))
    expect_tests_pass(images.run(f"freertos_unadapted/{libc}"), "freertos_malloc.c")


# By vendor: the symbols of its linker script, and the size of the heap that they describe.
HEAP_LAYOUTS = {
    "cmsis": (
        "__end__=0x21000000 __HeapLimit=0x21002000 __StackLimit=0x21004000 __StackTop=0x21005000",
        8192,
    ),
    "cmsis_without_stack": ("__end__=0x21000000 __HeapLimit=0x21002000", 8192),
    "cube": ("_end=0x21000000 _estack=0x21002000 _Min_Stack_Size=0x400", 7168),
    "cube_two_banks": (
        "_end=0x21000000 _estack=0x30008000 _Min_Heap_Size=0x1000 _Min_Stack_Size=0x400",
        4096,
    ),
    "nxp": (
        "__HeapBase=0x21000000 __HeapLimit=0x21002000 __StackLimit=0x60000000 "
        "__StackTop=0x60001000",
        8192,
    ),
    "mcuxpresso": ("_pvHeapStart=0x21000000 _pvHeapLimit=0x21002000", 8192),
    "pico": (
        "__end__=0x21000000 __HeapLimit=0x21000800 __StackLimit=0x21004000 "
        "__StackOneTop=0x21005000 __StackTop=0x21006000",
        16384,
    ),
}


@pytest.mark.parametrize("layout", HEAP_LAYOUTS)
def test_heap_takes_its_bounds_from_vendor_symbols(images, layout):
    symbols, heap_size = HEAP_LAYOUTS[layout]
    expect_abort(
        images.run_with_symbols(symbols),
        rf"\b{heap_size} bytes at 0x21000000.* in use.*malloc: double free at 0x2100",
    )


@pytest.mark.parametrize(
    "symbols", ["__end__=0x20100000 __HeapLimit=0x20102000", ""], ids=["inside_arena", "none"]
)
def test_malloc_without_usable_bounds_aborts(images, symbols):
    expect_abort(images.run_with_symbols(symbols), "malloc: no memory")


def test_new_without_exceptions_aborts_when_memory_is_exhausted(images):
    expect_abort(images.run_adapted("new"), "new: out of memory")


def test_adapter_works_on_the_script_and_start_up_code_of_picolibc(images):
    expect_abort(
        images.run_adapted("stock"), r"6\d{4} bytes at 0x2000.*malloc: double free at 0x2000"
    )
