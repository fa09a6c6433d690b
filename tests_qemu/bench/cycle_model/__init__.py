"""Runs a replay under plugin.c, which estimates Cortex-M4 cycles."""

from dataclasses import replace
from pathlib import Path

from km_tools import ToolError
from km_tools.elf import Firmware
from replay.plan import sum_measured_calls, sum_requests
from rig.report import Report


def get_emulator_options(plugin: Path, image: str) -> str:
    addresses = Firmware(Path(image)).values
    trampoline, nops = addresses["stopwatch_trampoline"], addresses["stopwatch_nops"]
    return f"-plugin {plugin.resolve()},trampoline={trampoline},nops={nops}"


def convert_rows(statistics: Report) -> None:
    """Checks that the plugin saw the measured calls, and makes its mean a mean per request."""
    rows = statistics.rows
    measured, modelled = sum_measured_calls(statistics), rows.pop("modelled_instructions", None)
    if modelled != measured:
        raise ToolError(f"the cycle model counted {modelled}, and the stopwatch {measured}")
    rows["modelled_cycles"] = replace(rows["modelled_cycles"], calls=sum_requests(statistics).calls)
