"""Compiles the library for the host with a target's data layout.

A 32-bit layout is compiled to wasm32 and runs under Node.js on any host: like Arm and RISC-V,
wasm32 is little-endian and aligns 64-bit fields to 8. A 64-bit layout is compiled natively.
"""

import hashlib
import os
import re
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path

from . import TOOLS, ToolError
from .target import Target

CLANG = os.environ.get("KM_CLANG", "clang-22")
LIBRARY = TOOLS.parent / "kernel_mem"
COMPONENTS = ("core", "linear", "pool", "slots", "heap", "reloc")

# The snapshot program's own data and stack are in Arm's peripheral region: see snapshot/mirror.c.
_MIRROR_FLAGS = (
    "-Xclang -fsanitize=thread -mllvm -tsan-instrument-func-entry-exit=0 "
    f"-mllvm -tsan-instrument-atomics=0 -Wl,--no-stack-first,--global-base={0x5FE0_0000}"
)
# By program, the library's files that it does not need, which would only add to the compile time.
_UNUSED_SOURCES = {
    "replay": "_check|^aligned|buffer",
    "snapshot": "_alloc$|attributes|buffer|clear|compact|deferred|evict|extended|fixed|_free$|"
    "growth|init|move|options|purge|resize|shuffle|step|tags|tracked|window",
}


def require_program(program: str, package: str, min_version: int = 0) -> None:
    """Raises ToolError unless `program` is on PATH, at major version `min_version` or later."""
    if not shutil.which(program):
        raise ToolError(f"{program} is missing: install {package}")
    if min_version:
        output = subprocess.run([program, "--version"], capture_output=True, text=True).stdout
        version = re.search(r"(\d+)\.\d+", output)
        if not version or int(version[1]) < min_version:
            found = version[0] if version else "unknown"
            raise ToolError(f"{program} is too old (version {found}): install {package}")


@cache
def build_program(name: str, target: Target) -> list[str]:
    """Returns the command that runs tools/`name`. Compiles it unless the cache has this build."""
    flags = ["-std=c23", "-O2" if name == "replay" else "-O0", *target.get_compiler_flags()]
    flags += ["-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections"]
    runner = []
    if target.pointer == 4:
        require_program("node", "Node.js 26 or later", 26)
        runner = ["node", "--no-warnings", str(TOOLS / "run_wasm.mjs")]
        flags += ["--target=wasm32-wasi", "-Wno-deprecated"]
        flags += _MIRROR_FLAGS.split() if name == "snapshot" else []
    directories = [TOOLS / name, *(LIBRARY / "src" / component for component in COMPONENTS)]
    sources = sorted(path for directory in directories for path in directory.glob("*.c"))
    sources = [path for path in sources if not re.search(_UNUSED_SOURCES[name], path.stem)]
    digest = hashlib.sha256(" ".join([os.uname().machine, *flags]).encode())
    for path in sources + sorted([*(TOOLS / name).glob("*.h"), *LIBRARY.rglob("*.h")]):
        digest.update(path.read_bytes())
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    cache_directory = Path(os.environ.get("KM_CACHE") or user_cache / "kernel_mem").resolve()
    program = cache_directory / f"{name}-{digest.hexdigest()[:16]}"
    if not program.exists():
        _compile_program(sources, flags, program)
    return [*runner, str(program)]


def _compile_program(sources: list[Path], flags: list[str], program: Path) -> None:
    require_program(CLANG, "the package clang-22, or set KM_CLANG to Clang 22 or later", 22)
    program.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=program.parent) as directory:

        def run_clang(*arguments: str | Path) -> None:
            command = [CLANG, *flags, "-Qunused-arguments", f"-I{LIBRARY}/include", *arguments]
            result = subprocess.run(command, cwd=directory, capture_output=True, text=True)
            if result.returncode != 0:
                raise ToolError(
                    f"{result.stderr}{CLANG} cannot compile the library; for wasm32, install the "
                    "packages lld-22, wasi-libc and libclang-rt-22-dev-wasm32"
                )

        with ThreadPoolExecutor(os.cpu_count()) as executor:
            list(executor.map(partial(run_clang, "-c"), sources))
        run_clang(*sorted(Path(directory).glob("*.o")))
        Path(directory, "a.out").replace(program)
