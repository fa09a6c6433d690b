"""The command line of `km`."""

import re
import shlex
import signal
import sys
import tempfile
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from importlib import import_module
from pathlib import Path

from . import ToolError
from .plans import ALLOCATORS, MAX_BYTES
from .target import Target
from .text import format_size, parse_size
from .trace import read_trace

LAYOUT_KEYS = vars(Target())


def _parse_size_option(text: str) -> int:
    try:
        size = parse_size(text)
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a size; write 512, 48K or 2M") from None
    if size > MAX_BYTES:
        raise ArgumentTypeError(f"{text} is over the limit of {format_size(MAX_BYTES)}")
    return size


def _parse_layout_option(text: str) -> dict[str, int]:
    pairs = dict(word.partition("=")[::2] for word in text.split())
    if not all(key in LAYOUT_KEYS and value.isdecimal() for key, value in pairs.items()):
        raise ArgumentTypeError(f"write KEY=NUMBER; the keys are {', '.join(LAYOUT_KEYS)}")
    return {key: int(value) for key, value in pairs.items()}


def _parse_frames_option(text: str) -> list[int]:
    if not (match := re.fullmatch(r"([0-9]{1,10})[-:,]([0-9]{1,10})", text)):
        raise ArgumentTypeError(f"{text!r} is not two frame numbers; write 100-200")
    return [int(match[1]), int(match[2])]


def _prepare_output(output: Path, *inputs: Path | None) -> None:
    """Creates the directory of `output`, and rejects any path or link to an input file."""
    output.parent.mkdir(parents=True, exist_ok=True)
    for path in inputs:
        if path and path.exists() and output.exists() and output.samefile(path):
            raise ToolError(f"the output {output} is the input file {path}: choose another path")


def _run_trace_command(options: Namespace, directory: Path) -> int:
    """Calls run_command() of fit.py, report.py or view.py."""
    from .session import Session  # each command imports only its own modules, to start sooner

    trace = read_trace(options.input)
    if options.elf:
        from . import elf, sites

        sites.resolve_sites(trace, elf.Firmware(options.elf))
    layout = {key: value for key, value in trace.target.items() if key in LAYOUT_KEYS}
    # The listener adds a word to each allocator, which the shipped build that `fit` sizes lacks.
    layout["recording"] = int(options.command != "fit" and bool(trace.target))
    with Session(trace, Target(**layout | options.layout), directory, options.region) as session:
        module = import_module(f".{options.command}", __package__)
        return int(module.run_command(session, options))


def _run_firmware_command(options: Namespace, directory: Path) -> int:
    from . import elf, memory_map, record  # only these need pyelftools
    from .emulator import Emulator

    firmware = elf.Firmware(options.input)
    emulator = Emulator(
        firmware, directory, options.emulator, options.loader_options, options.arguments
    )
    mismatch = emulator.find_mismatch(options.flash)
    if options.command == "map":
        print(memory_map.format_static_report(firmware), end="\n\n", flush=True)
        if mismatch or not firmware.symbols:
            print(f"Peaks come from a run, but {mismatch or 'that needs its symbols'}.")
        else:
            print(emulator.measure_peaks(options.timeout))
    elif mismatch:
        raise ToolError(f"{options.input}: {mismatch}")
    elif options.command == "trace":
        print(record.record_trace(emulator, options.output, options.timeout))
    else:
        return emulator.run_debugger(shlex.split(options.gdb))
    return 0


def _create_parser() -> ArgumentParser:
    replays = ArgumentParser(add_help=False)
    replays.set_defaults(run=_run_trace_command)
    add = replays.add_argument
    add("input", metavar="trace", type=Path, help="plain or .xz")
    add("--allocator", choices=ALLOCATORS, help="only this kind of allocator")
    add("--region", help="only the recorded allocator of this name")
    add("--budget", type=_parse_size_option, help="compact only by steps of this size a frame")
    add("--layout", type=_parse_layout_option, default={}, help="overrides, as in 'alignment=16'")

    analyses = ArgumentParser(add_help=False, parents=[replays])
    analyses.add_argument("--ram", type=_parse_size_option, help="the allocator's size")
    analyses.add_argument("--elf", type=Path, help="the firmware, to resolve allocation sites")

    runs = ArgumentParser(add_help=False)
    runs.set_defaults(run=_run_firmware_command)
    add = runs.add_argument
    add("input", metavar="elf", type=Path, help="the firmware")
    add("--emulator", help="such as 'qemu-system-arm -M mps2-an386'; '' for a host program")
    add("--loader-options", default="", help="for QEMU's loader, such as ',cpu-num=0'")
    add("--flash", type=lambda text: int(text, 0), help="the board's boot address")
    add("--arguments", default="", help="the firmware's command line")

    parser = ArgumentParser("km", description="Measures and sizes a memory map.")
    parser.set_defaults(elf=None, output=None)
    add_command = parser.add_subparsers(dest="command", required=True).add_parser
    command = add_command("map", parents=[runs], help="show flash, RAM and the peaks of a run")
    command.add_argument("--timeout", type=int, default=20, help="seconds; 0 is no limit")
    command = add_command("trace", parents=[runs], help="run firmware that records itself")
    command.add_argument("--timeout", type=int, default=120, help="seconds; 0 is no limit")
    command.add_argument("--output", type=Path, default="kernel_mem.trace")
    command = add_command("fit", parents=[replays], help="find the minimum RAM that serves a trace")
    command.add_argument("--map", type=Path, action="append", default=[], help="a memory.conf")
    command.add_argument("--check", action="store_true", help="only test that the regions suffice")
    command = add_command("report", parents=[analyses], help="list leaks and failures by site")
    command.add_argument("--line", type=int, help="list the blocks live after this trace line")
    command.add_argument("--frames", type=_parse_frames_option, help="growth, as in 100-200")
    command.add_argument("--json", action="store_true", help="print JSON")
    command = add_command("view", parents=[analyses], help="draw a trace as an HTML page")
    command.add_argument("--output", type=Path, default="heap-view.html")
    command = add_command("debug", parents=[runs], help="start gdb, with the km commands")
    command.add_argument("--gdb", default="", help="more options for gdb")
    return parser


def main() -> int:
    options = _create_parser().parse_args()
    try:
        if options.output:
            _prepare_output(options.output, options.input, options.elf)
        with tempfile.TemporaryDirectory(prefix="km-") as directory:
            return int(options.run(options, Path(directory)))
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except ModuleNotFoundError as error:
        message = f"{error.name} is missing: install the package python3-{error.name}"
    except (ToolError, OSError) as error:
        message = str(error)
    print(f"km {options.command}: {message}", file=sys.stderr)
    return 1
