"""Doxygen's input filter: the changes to a public header that its own settings cannot make.

Line numbers are preserved, so that Doxygen's warnings point into the original header.
"""

import re
import sys
from pathlib import Path

IF_WITHOUT_ELSE = re.compile(r"^#if (.*)\n(?:(?!#if|#el).*\n)*?#endif", re.MULTILINE)
SYMBOL_COMMENT = re.compile(r"(/\*\* [^@].*?)\*/", re.DOTALL)
REST_OF_DIRECTIVE = r"(.*\\\n)*.*"

REPLACEMENTS = {
    # Doxygen would ignore the symbols of a file that has no comment.
    r"\A": "/** @file */ ",
    # Every branch of every conditional is kept, so one run covers all build options.
    r"^# *(if|el|endif|error)" + REST_OF_DIRECTIVE: "",
    # Link names, the expansions of function-like macros and the namespace `detail` are private.
    r"^#define (\w+)[\s\\]+KM_LINK_NAME\(\1\)": "",
    r"^(#define \w+\([^)]*\))" + REST_OF_DIRECTIVE: r"\1",
    r" : public detail::\w+|friend .* detail::.*;": "",
    # Doxygen does not link to a static function from another file.
    r"^(static inline|KM_INLINE) ": "inline ",
}


def add_availability_notes(conditional: re.Match[str]) -> str:
    note = f"@availability `#if {conditional[1]}` */"
    return SYMBOL_COMMENT.sub(lambda comment: comment[1] + note, conditional[0])


def replace_keeping_lines(text: str, pattern: str, replacement: str) -> str:
    def replace_match(match: re.Match[str]) -> str:
        return match.expand(replacement) + "\n" * match[0].count("\n")

    return re.sub(pattern, replace_match, text, flags=re.MULTILINE)


header = IF_WITHOUT_ELSE.sub(add_availability_notes, Path(sys.argv[1]).read_text(encoding="utf-8"))
for pattern, replacement in REPLACEMENTS.items():
    header = replace_keeping_lines(header, pattern, replacement)
sys.stdout.write(header)
