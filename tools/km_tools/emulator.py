"""Runs firmware in QEMU, alone or under gdb."""

import shlex
import signal
import subprocess
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from . import TOOLS, ToolError
from .elf import Firmware
from .text import escape_controls
from .toolchain import require_program

GDB = "gdb-multiarch"
_GDB_STUB_OPTIONS = ["-S", "-gdb", "unix:gdb,server=on,wait=off"]
_REMOTE_SETTINGS = [
    # If gdb considered itself attached, it would resume the firmware when it quits.
    "set remote query-attached-packet off",
    # QEMU exits before it answers the newer form of kill, which gdb takes for an error.
    "set remote multiprocess-feature-packet off",
    "set remote kill-packet off",
]


@dataclass
class Emulator:
    firmware: Firmware
    directory: Path  # the working directory of the run
    qemu: str | None  # QEMU's command without an image; "" for a host program; None if not given
    loader_options: str = ""
    arguments: str = ""

    def find_mismatch(self, flash: int | None) -> str | None:
        """The reason that the firmware cannot run on the board, if its ELF file shows one."""
        if self.qemu is None:
            return "it needs a board: give --emulator"
        board_cpu = "EM_RISCV" if "riscv" in self.qemu else "EM_ARM" if self.qemu else None
        firmware_cpu, start = self.firmware.machine, min(self.firmware.segments)
        if board_cpu != firmware_cpu and (board_cpu or firmware_cpu in ("EM_ARM", "EM_RISCV")):
            return "it was built for another CPU than the board's: choose one with BOARD="
        if self.qemu and flash not in (None, start):
            return f"it starts at {start:#x} and the board at {flash:#x}: choose one with BOARD="
        return None

    def create_command(self) -> list[str]:
        """Loads raw segments, as `make run` does. The command must run in `directory`."""
        if not self.qemu:
            return ["env", f"BOARD_ARGUMENTS={self.arguments}", str(self.firmware.path.resolve())]
        command = shlex.split(self.qemu)
        package = "qemu-system-misc" if "riscv" in command[0] else "qemu-system-arm"
        require_program(command[0], f"the package {package}")
        command += ["-display", "none", "-semihosting-config"]
        command.append(f"enable=on,target=native,arg={self.arguments.replace(',', ',,')}")
        options = self.loader_options  # for the lowest segment only
        for address, content in sorted(self.firmware.segments.items()):
            (self.directory / f"{address}.bin").write_bytes(content)
            command += [
                "-device",
                f"loader,file={address}.bin,addr={address},force-raw=on{options}",
            ]
            options = ""
        return command

    def open_console(self) -> IO[bytes]:
        """A file for the output of a run."""
        return open(self.directory / "console", "wb")

    def read_console(self, line_count: int) -> list[str]:
        """The last lines of that output."""
        lines = (self.directory / "console").read_text(errors="replace").splitlines()
        return [escape_controls(line) for line in lines[-line_count:]]

    def _run_gdb(self, commands: list[str], options: list[str], console: IO[bytes] | None) -> int:
        """Runs `commands` with the firmware halted at reset or, on the host, not yet started.
        Without a `console`, gdb is interactive."""
        require_program(GDB, f"the package {GDB}")
        with ExitStack() as cleanup:
            if self.qemu:
                process = subprocess.Popen(
                    self.create_command() + _GDB_STUB_OPTIONS,
                    cwd=self.directory,
                    stdin=subprocess.DEVNULL,
                    stdout=console,
                    stderr=console,
                    start_new_session=True,  # Ctrl-C is for gdb
                )
                cleanup.enter_context(process)
                cleanup.callback(process.kill)
                socket = self.directory / "gdb"
                while not socket.exists():
                    if process.poll() is not None:
                        raise ToolError(f"the emulator did not start: {self.qemu}")
                    time.sleep(0.01)
                commands = [*_REMOTE_SETTINGS, f"target remote {socket}", *commands]
            gdb = ["env", f"BOARD_ARGUMENTS={self.arguments}", "ASAN_OPTIONS=detect_leaks=0", GDB]
            gdb += ["--quiet", f"--se={self.firmware.path.resolve()}", f"-x={TOOLS}/km_gdb.py"]
            gdb += [f"-ex={command}" for command in commands] + options
            stdin = subprocess.DEVNULL if console else None
            return subprocess.call(gdb, stdin=stdin, stdout=console, stderr=console)

    def run_debugger(self, gdb_options: list[str]) -> int:
        """An interactive gdb, stopped at main, that also stops at a fault and before the end."""
        stops = [
            f"break {name}"
            for name in ("board_fault", "semihost_exit")
            if name in self.firmware.values
        ]
        commands = [
            "set breakpoint pending on",
            *(stops or ["break _exit"]),
            "tbreak main",
            "continue" if self.qemu else "run",
            r"echo \nAllocators: km list, km walk NAME, km handle NAME HANDLE, km check\n",
        ]
        signal.signal(signal.SIGINT, lambda *_: None)
        return self._run_gdb(commands, gdb_options, None)

    def measure_peaks(self, timeout: int) -> str:
        """Runs the firmware under gdb, and returns the report of gdb_peaks.py."""
        report = self.directory / "report"
        call = f"write_report({str(report)!r}, {timeout})"
        command = f"python from km_tools.gdb_peaks import write_report; {call}"
        with self.open_console() as console:
            self._run_gdb([command], ["--nx", "--batch"], console)
        if not report.exists():
            problem = "the firmware did not run on this board; choose one with BOARD="
            raise ToolError("\n".join([*self.read_console(8), problem]))
        return report.read_text(encoding="utf-8")
