"""`make docs`: the API reference has every public symbol, and no private one."""

import re
import shutil
from xml.etree import ElementTree

import pytest

from km_tools.size.calls import find_declarations, get_source_name
from support import INCLUDE, ROOT, expect_failure, expect_success, make

HEADER_DIRECTORY = "kernel_mem/include/kernel_mem"
EVERY_FEATURE = ["-DKM_DEBUG=1", "-DKM_LOCKS=1", "-DKM_RECORDING=1"]
PRIVATE_SECTION = re.compile(r"@cond.*?@endcond", re.DOTALL)

# Each symbol with "bare" in its name must be reported, and each with "hidden" must not be listed.
PROBE_HEADER = """/** @file
 * A probe. */
#ifndef KERNEL_MEM_PROBE_H
#define KERNEL_MEM_PROBE_H
#include <kernel_mem/internal/probe.h>
#define km_shown KM_LINK_NAME(km_shown)
/** Documented. */
void km_shown(void);
void km_bare_function(void);
/* Not a Doxygen comment. */
KM_INLINE void km_bare_inline(void) {}
#define KM_BARE_CONSTANT 1
#define km_bare_macro(size) km_shown()
#define KM_HIDDEN_MACRO_ 1
typedef struct km_bare_opaque km_bare_opaque;
extern char km_bare_variable[];
typedef struct km_bare_struct { int field; /**< Documented. */ } km_bare_struct;
/** Documented. */
typedef struct km_shown_struct {
    int shown_field; /**< Documented. */
    int bare_field;
    /** @privatesection */
    int hidden_field;
} km_shown_struct;
/** Documented. */
enum { KM_BARE_ENUMERATOR };
#if KM_DEBUG && !KM_HANDLES_64
void km_bare_in_if(void);
#elif KM_LOCKS
void km_bare_in_elif(void);
#else
void km_bare_in_else(void);
#endif
#ifndef KM_BARE_OPTION
#define KM_BARE_OPTION 0
#endif
/** @name A group
 * @{ */
/** Documented. */
void km_shown_in_group(void);
void km_bare_in_group(void);
/** @} */
/** @cond PRIVATE */
/** Documented. */
void km_hidden_in_section(void);
/** @endcond */
#endif
"""
PROBE_ADAPTER = """void km_bare_without_file_comment();
namespace km {
namespace detail {
/** Documented. */
void hidden_detail();
class hidden_base {};
}
/** Documented. */
class shown_class : public detail::hidden_base {
public:
    void bare_method();
private:
    /** Documented. */
    void hidden_method();
    friend void detail::hidden_detail();
};
template <class T> void bare_template(T);
}
"""


def list_symbols(docs_directory):
    """The names that the reference lists, with a struct's or class's members as owner::member."""
    symbols = set()
    for compound in ElementTree.parse(docs_directory / "kernel_mem.tag").findall("compound"):
        name = compound.findtext("name")
        prefix = f"{name}::" if compound.get("kind") in ("struct", "class") else ""
        symbols |= {name, *(prefix + member.text for member in compound.findall("member/name"))}
    return symbols


@pytest.fixture(scope="module")
def symbols(tmp_path_factory):
    build_root = tmp_path_factory.mktemp("build")
    expect_success(make("docs", f"BUILD_ROOT={build_root}"))
    return list_symbols(build_root / "docs")


@pytest.fixture(scope="module")
def probe(tmp_path_factory):
    """Runs `make docs` in a copy of the project whose only public headers are the probes."""
    tree = tmp_path_factory.mktemp("probe") / "tree"
    ignore = shutil.ignore_patterns(".*", "build", "node_modules", "traces", "*.h", "*.hpp")
    shutil.copytree(ROOT, tree, ignore=ignore)
    (tree / HEADER_DIRECTORY / "probe.h").write_text(PROBE_HEADER)
    (tree / HEADER_DIRECTORY / "internal/probe.h").write_text(
        "/** Documented. */\nint km_hidden;\n"
    )
    (tree / "kernel_mem/adapters/km_probe.hpp").write_text(PROBE_ADAPTER)
    return make("-C", tree, "docs"), tree / "build/docs"


def test_each_undocumented_symbol_is_an_error(probe):
    process, _ = probe
    output = expect_failure(process)
    expected = set(re.findall(r"(?i)\w*bare\w*", PROBE_HEADER + PROBE_ADAPTER))
    assert set(re.findall(r"(?i)(\w*bare\w*).* is (?:not documented|missing)", output)) == expected
    assert not re.search(r"(?i)hidden|Member \w*shown", output)


def test_error_names_the_line_of_the_original_header(probe):
    process, _ = probe
    line_number = PROBE_HEADER.splitlines().index("void km_bare_in_group(void);") + 1
    assert re.search(rf"probe\.h:{line_number}: .*km_bare_in_group", process.stdout)


def test_each_kind_of_private_symbol_is_left_out(probe):
    _, docs_directory = probe
    pages = "".join(path.read_text() for path in docs_directory.glob("html/*.html"))
    for name in ("km_shown_in_group", "shown_field", "shown_class"):
        assert name in pages
    assert re.findall(r"(?i)\w*(?:hidden_|_hidden|KERNEL_MEM_PROBE|KM_LINK)\w*", pages) == []


def test_reference_lists_exactly_the_public_functions_that_the_compiler_sees(symbols, tmp_path):
    for header, link_names in find_declarations(["gcc", INCLUDE, *EVERY_FEATURE], tmp_path).items():
        path = ROOT / HEADER_DIRECTORY / header
        public_text = PRIVATE_SECTION.sub("", path.read_text()) if path.exists() else ""
        for name in map(get_source_name, link_names):
            if re.search(rf"(?m)^\w.*[ *]{name}\(", public_text):
                assert name in symbols
            elif path.exists():
                assert name not in symbols
    assert {"km_reloc_pin", "km_base_set_lock", "km_reloc_alloc_at"} <= symbols


def test_reference_lists_no_private_name_or_field(symbols):
    assert {"km_stats::used", "km::tracked_ptr::get"} <= symbols
    private_name = r".*_$|.*detail::|KERNEL_MEM_|KM_LINK_NAME|.*internal|km_(bump|base|stack)::"
    assert [name for name in symbols if re.match(private_name, name)] == []


def test_main_page_names_every_header(symbols):
    main_page_words = set(re.findall(r"[\w.]+", (ROOT / "docs/reference.dox").read_text()))
    headers = {name for name in symbols if name.endswith((".h", ".hpp"))}
    assert "heap.h" in headers
    assert headers - main_page_words == set()
