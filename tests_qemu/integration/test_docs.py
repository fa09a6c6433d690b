"""The manual's code samples are tested, and its links, identifiers and cited tests exist."""

import os
import re
from pathlib import Path

from plans import find_test_names
from support import ROOT

PAGES = [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/*.md"))]
CODE_BLOCK = re.compile(r"^ *```(?:c|cpp|c\+\+)\n(.*?)^ *```", re.DOTALL | re.MULTILINE)
FENCED_BLOCK = re.compile(r"^ *```.*?^ *```", re.DOTALL | re.MULTILINE)
RELATIVE_LINK = re.compile(r"\]\((?!\w+:)([^)#]*)(?:#([^)]*))?\)")
IDENTIFIER = re.compile(r"\b(?:km_|KM_|km::)\w+(?:::\w+)*")
# Its row labels are benchmark names, which manual_tables.py checks. The options are identifiers.
GENERATED_TABLE = re.compile(r"<!-- generated: (?!options)\w+ -->\n\n(?:\|.*\n)+")
GENERATED_DIRECTORIES = {"build", "node_modules", "__pycache__"}


def list_project_files():
    """Walks the tree instead of asking git, so that it also works in a release archive."""
    for directory, subdirectories, names in os.walk(ROOT):
        subdirectories[:] = [
            name for name in subdirectories if name not in GENERATED_DIRECTORIES and name[0] != "."
        ]
        yield from (Path(directory, name) for name in names)


def list_markdown_files():
    return sorted(path for path in list_project_files() if path.suffix == ".md")


def read_prose(page):
    return FENCED_BLOCK.sub("", page.read_text())


def list_anchors(page):
    """The anchors that GitHub derives from the page's headings."""
    headings = re.findall(r"^#+ (.*)", read_prose(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def find_broken_links(page):
    for path, anchor in RELATIVE_LINK.findall(read_prose(page)):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in list_anchors(target)):
            yield f"{path}#{anchor}" if anchor else path


def list_code_identifiers():
    """Every word of the code and its file names, except in C comments and in this file."""
    identifiers = set()
    for path in list_project_files():
        if path.suffix in (".md", ".png", ".xz") or path.samefile(__file__):
            continue
        text = path.read_text(errors="replace")
        if path.suffix in (".c", ".h", ".cpp", ".hpp"):
            text = re.sub(r"/\*.*?\*/|//[^\n]*", " ", text, flags=re.DOTALL)
        identifiers.update(re.findall(r"\w+", f"{path.relative_to(ROOT)} {text}"))
    return identifiers


def find_unknown_identifiers(text, known_identifiers):
    """In a name such as km_X_init, X stands for any allocator. A final _ marks a prefix."""
    for name in sorted(set(IDENTIFIER.findall(GENERATED_TABLE.sub("", text)))):
        for part in name.removeprefix("km::").split("::"):
            pattern = re.compile(re.sub(r"_$", r"_\\w+", part.replace("_X_", r"_\w+_")))
            if part not in known_identifiers and not any(map(pattern.fullmatch, known_identifiers)):
                yield name


def remove_indentation(text):
    return "".join(f"\n{line.strip()}" for line in text.splitlines()) + "\n"


def list_tests(name):
    """The tests in a make target `test-NAME`, or in a file of tests_qemu/tests."""
    if name.startswith("test-"):
        script = ROOT / f"tests_qemu/integration/{name.replace('-', '_')}.py"
        return re.findall(r"def test_(\w+)", script.read_text())
    return [
        test
        for path in ROOT.glob(f"tests_qemu/unit/{name}.c*")
        for test in find_test_names(path.read_text())
    ]


def test_every_test_that_the_guarantees_cite_exists():
    page = (ROOT / "docs/guarantees.md").read_text()
    cited = re.findall(r"`([\w-]+)/(\w+)`", page)
    assert cited
    missing = [f"{name}/{test}" for name, test in cited if test not in list_tests(name)]
    assert missing == []


def test_every_block_of_c_is_quoted_from_an_example():
    sources = [
        remove_indentation(path.read_text())
        for path in ROOT.glob("examples/**/*")
        if path.suffix in (".c", ".h", ".cpp", ".hpp")
    ]
    blocks = [(page, block) for page in PAGES for block in CODE_BLOCK.findall(page.read_text())]
    assert blocks
    for page, block in blocks:
        is_quoted = any(remove_indentation(block) in source for source in sources)
        assert is_quoted, f"{page.name}: not in examples/:\n{block}"


def test_every_relative_link_and_anchor_resolves():
    pages = list_markdown_files()
    assert set(PAGES) <= set(pages)
    broken = [f"{page.name}: {link}" for page in pages for link in find_broken_links(page)]
    assert not broken, "\n".join(broken)


def test_link_check_reports_missing_file_and_anchor(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# A `C++` heading\n```sh\n# comment\n```\n[1](#a-c-heading) [2](page.md) "
        "[3](https://example.org) [4](absent.md) [5](page.md#comment)\n"
    )
    assert list(find_broken_links(page)) == ["absent.md", "page.md#comment"]


def test_readme_links_every_page():
    links = {ROOT / path for path, _ in RELATIVE_LINK.findall(read_prose(ROOT / "README.md"))}
    assert [page.name for page in ROOT.glob("docs/*.md") if page not in links] == []


def test_every_library_identifier_in_markdown_exists():
    known_identifiers = list_code_identifiers()
    unknown = [
        f"{page.name}: {name}"
        for page in list_markdown_files()
        if page.name != "CHANGELOG.md"  # It names identifiers that releases have removed.
        for name in find_unknown_identifiers(page.read_text(), known_identifiers)
    ]
    assert not unknown, "\n".join(unknown)


def test_identifier_check_reports_unknown_names():
    text = "km_heap_init km_X_init km_heap_ km::make km_heap_in km_X_free km::absent KM_ABSENT_"
    unknown = find_unknown_identifiers(text, {"km_heap_init", "make"})
    assert list(unknown) == ["KM_ABSENT_", "km::absent", "km_X_free", "km_heap_in"]
