"""Fills in the tables of the manual from the results of `make tables`.

A table follows a comment `<!-- generated: NAME -->`. The page keeps its header and first column,
which select what CELL_FORMATTERS[NAME] computes for each other cell. To add a row, add it to the
page.
"""

import argparse
import csv
import re
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean

TABLE = re.compile(r"(<!-- generated: (\w+) -->\n\n)((?:\|.*\n)+)")
ABSENT = "–"

LIBCS = ("newlib", "newlib-nano", "picolibc")
PEER_TRACES = ("doom", "js", "json", "lua", "lvgl", "sqlite", "tls")
FIRST_TRACES = (*PEER_TRACES, "jq")
SECOND_TRACES = tuple(f"{trace}-2" for trace in PEER_TRACES)

# A page labels a replay "ALLOCATOR[, BUILD][, least RAM]". Each build is a run of tables.mk.
SUBJECTS = {"km_heap": "heap", "malloc": "malloc", "km_reloc": "on-demand"}
RUNS = dict.fromkeys(("", "-O2", "twice the peak"), "Cortex-M4") | {
    "-Os": "Os",
    "KM_LOCKS=1": "Cortex-M4-locks",
    "KM_HEAP_CACHE=0": "no-cache",
    "Cortex-M0": "thumb1",
    "modelled cycles": "cycles",
}
MIN_RAM = ", least RAM"

# The row of an option's run behind each column of docs/configuration.md, for a subject.
OPTION_ROWS = {
    "Flash, bytes": "flash/{}",
    "RAM, bytes": "replay/lvgl/{}/least/ram_bytes",
    "Instructions per event": "replay/lvgl/{}/2x",
}

# The benchmark's results by "RUN/ROW", and the figures of `make size` by a cell's row and column.
means: dict[str, float] = {}
maxima: dict[str, int] = {}
sizes: dict[tuple[str, str], list[str]] = {}


def load_results(directory: Path) -> None:
    for path in directory.glob("*.csv"):
        for row, mean, maximum in csv.reader(path.read_text().splitlines()[1:]):
            name = f"{path.stem}/{row}"
            means[name], maxima[name] = float(mean), int(maximum)
    for path in directory.glob("*/*.size"):
        for words in map(str.split, path.read_text().splitlines()):
            sizes[", ".join(words[:2]), f"{path.parent.name}, -{path.stem}"] = words[2:6]


def get_replay_name(trace: str, label: str) -> str:
    allocator, _, build = label.removesuffix(MIN_RAM).partition(", ")
    ram = "least" if label.endswith(MIN_RAM) else "2x"
    return f"{RUNS[build]}/replay/{trace}/{SUBJECTS.get(allocator, allocator)}/{ram}"


def get_cost(trace: str, label: str) -> float:
    """Instructions per event, or cycles if the run modelled them."""
    replay = get_replay_name(trace, label)
    return means.get(f"{replay}/modelled_cycles", means[replay])


def get_ram_ratio(trace: str, label: str) -> float:
    """The replay's RAM over its trace's peak live bytes."""
    replay = get_replay_name(trace, label)
    return maxima[f"{replay}/ram_bytes"] / maxima[f"{replay}/peak_bytes"]


def format_worst_call(traces: tuple[str, ...], label: str, column: str) -> str:
    """For a column such as "Worst alloc"."""
    call = column.split()[1]
    return f"{max(maxima[f'{get_replay_name(trace, label)}/{call}'] for trace in traces):,}"


def format_call(name: str) -> str:
    mean, maximum = means[name], maxima[name]
    return f"{maximum:,}" if round(mean) == maximum else f"{mean:,.0f} / {maximum:,}"


def format_summary(row: str, column: str) -> str:
    build = row.partition(", ")[2]
    traces = SECOND_TRACES if column.endswith("second set") else FIRST_TRACES
    if column.startswith("Worst") and build != "modelled cycles":
        return format_worst_call(FIRST_TRACES + SECOND_TRACES, row, column)
    if column.startswith("Cost"):
        # Other builds change only this library, so they are compared with the default newlib.
        peer = f"newlib, {build}" if build in ("Cortex-M0", "modelled cycles") else "newlib"
        ratios = (get_cost(trace, row) / get_cost(trace, peer) for trace in traces)
    elif column.startswith("RAM") and row.endswith(MIN_RAM):
        ratios = (
            get_ram_ratio(trace, row) / min(get_ram_ratio(trace, libc + MIN_RAM) for libc in LIBCS)
            for trace in traces
        )
    else:
        return ABSENT
    return f"{geometric_mean(ratios):.2f}"


def format_peer(row: str, column: str) -> str:
    label = row if "," in row else row + MIN_RAM
    if column.startswith("Worst"):
        return format_worst_call(PEER_TRACES, label, column)
    if column.startswith("RAM"):
        return f"{geometric_mean(get_ram_ratio(trace, label) for trace in PEER_TRACES):.2f}"
    return f"{geometric_mean(get_cost(trace, label) for trace in PEER_TRACES):,.0f}"


def format_policy(row: str, column: str) -> str:
    trace, label = (row + MIN_RAM).split(", ", 1)
    if column.startswith("Worst"):
        return format_worst_call((trace,), label, column)
    if column.startswith("RAM"):
        return f"{get_ram_ratio(trace, label):.3f}"
    suffix = "/moved_bytes" if column.startswith("Bytes") else ""
    return f"{means[get_replay_name(trace, label) + suffix]:,.0f}"


def format_container(row: str, column: str) -> str:
    item_count = re.sub(r"\D", "", column)
    results = maxima if column.startswith("Worst") else means
    name = f"Cortex-M4/{row}/random/{item_count}"  # Only a keyed container has random keys.
    return f"{results[name if name in results else name.replace('random', 'ordered')]:,.0f}"


def format_hash_map(row: str, column: str) -> str:
    call = row.replace(", ", "_")
    return " / ".join(format_container(f"{kind}_{call}", column) for kind in ("hash_map", "uthash"))


def format_copy(row: str, column: str) -> str:
    peer = row.replace("km_bytes_", "picolibc/mem").replace("memfill", "memset")
    return " / ".join(f"{means[f'{column}/{name}']:,.0f}" for name in (row, peer))


def format_size(row: str, column: str) -> str:
    flash, _, stack, by_pointer = map(int, sizes[row, column])
    return f"{flash:,} / {stack}" + (f" + {by_pointer}" if by_pointer else "")


def format_option(row: str, column: str) -> str:
    """The row None has absolute costs, and every other row the difference from it."""
    run = row.replace("=", "-")

    def format_subject(subject: str) -> str:
        replay = f"{run}/replay/lvgl/{subject}"
        if maxima[f"{replay}/2x/failures"] or maxima.get(f"{replay}/least/failures"):
            sys.exit(f"{row}: a request failed in the replay, so its costs are not comparable")
        name = OPTION_ROWS[column].format(subject)
        if f"{run}/{name}" not in means:
            return "not measured"
        cost = round(means[f"{run}/{name}"])
        if row == "None":
            return f"{cost:,}"
        difference = cost - round(means[f"None/{name}"])
        return f"{difference:+,}" if difference else "0"

    return " / ".join(map(format_subject, ("heap", "on-demand")))


CELL_FORMATTERS: dict[str, Callable[[str, str], str]] = {
    "summary": format_summary,
    "cost": lambda row, column: f"{get_cost(row, column):,.1f}",
    "ram": lambda row, column: f"{get_ram_ratio(row, column + MIN_RAM):.3f}",
    "calls": lambda row, column: format_call(f"{column}/{row}"),
    "locks": lambda row, column: format_call(f"{column}-locks/{row}/longest_locked"),
    "resources": lambda row, column: format_call(f"Cortex-M4/pmr::{column}/{row}"),
    "peers": format_peer,
    "policies": format_policy,
    "containers": format_container,
    "hash_map": format_hash_map,
    "copy": format_copy,
    "size": format_size,
    "options": format_option,
}


def fill_table(table: re.Match[str]) -> str:
    marker, name, text = table.groups()
    header, separator, *body = text.splitlines()
    columns = split_cells(header.replace("`", ""))
    lines = [marker + header, separator]
    for cells in map(split_cells, body):
        row = cells[0].replace("`", "")
        # `make bench` cannot build the other peers, so their rows are kept as they are.
        is_external = name == "peers" and row.split(",")[0] not in (*SUBJECTS, *LIBCS)
        figures = {
            column: format_cell(name, row, column)
            for column in columns[1:]
            if column != "Effect" and not is_external
        }
        if set(figures.values()) == {ABSENT}:
            sys.exit(f"the table {name} has the row {cells[0]}, but no benchmark has that name")
        filled_cells = dict(zip(columns, cells, strict=False)) | figures
        lines.append(f"| {' | '.join(filled_cells.values())} |")
    return "\n".join(lines) + "\n"


def split_cells(line: str) -> list[str]:
    return [cell.strip() for cell in line.strip("|").split("|")]


def format_cell(table_name: str, row: str, column: str) -> str:
    try:
        return CELL_FORMATTERS[table_name](row, column)
    except KeyError:  # Not every call runs on every CPU.
        return ABSENT


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="the directory of CSV files and size reports")
    parser.add_argument("pages", type=Path, nargs="+")
    options = parser.parse_args()
    load_results(options.results)
    for page in options.pages:
        page.write_text(TABLE.sub(fill_table, page.read_text(encoding="utf-8")), encoding="utf-8")


if __name__ == "__main__":
    main()
