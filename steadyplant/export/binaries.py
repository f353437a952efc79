"""An FMU's shared libraries for Windows, Linux and macOS, cross-compiled by the ziglang package.

They link only to the C library that each system has. Building Zig's own runtime or MinGW's is left out, since
it would take far longer than the model.
"""

import os
import struct
import subprocess
import sys
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

from steadyplant.errors import SteadyplantError

SUFFIXES = {"windows": ".dll", "linux": ".so", "darwin": ".dylib"}
TARGETS = {
    "x86_64-windows": "x86_64-windows-gnu",
    "x86_64-linux": "x86_64-linux-gnu.2.17",
    "x86_64-darwin": "x86_64-macos.11.0",
    "aarch64-darwin": "aarch64-macos.11.0",
}
"""From FMI 3's name of a platform to Zig's."""

_FROM_MSVCRT = "calloc exp free malloc memcmp memcpy memmove memset strcmp strlen tanh"
_C_OPTIONS = "-O2 -g0 -fPIC -ffp-contract=off -fno-stack-protector -fno-sanitize=undefined"


def libraries(sources: Mapping[str, bytes], name: str, version: int) -> dict[str, bytes]:
    """By their paths in the FMU."""
    with TemporaryDirectory() as temporary:
        folder, header = Path(temporary), f"fmi{version}Functions.h"
        declarations = (files("steadyplant.export") / "templates/headers" / header).read_bytes()
        for file, content in {**sources, header: declarations}.items():
            (folder / file).write_bytes(content)
        built = {platform: _build(folder, platform, name) for platform in TARGETS}
    if version == 3:
        return {f"binaries/{platform}/{name}{_suffix(platform)}": code for platform, code in built.items()}
    # FMI 2 has one folder for macOS, whatever the processor.
    return {
        f"binaries/win64/{name}.dll": built["x86_64-windows"],
        f"binaries/linux64/{name}.so": built["x86_64-linux"],
        f"binaries/darwin64/{name}.dylib": _universal(built["x86_64-darwin"], built["aarch64-darwin"]),
    }


def _suffix(platform: str) -> str:
    return SUFFIXES[platform.partition("-")[2]]


def _build(folder: Path, platform: str, name: str) -> bytes:
    target, library = TARGETS[platform], name + _suffix(platform)
    _zig(folder, f"cc -target {target} {_C_OPTIONS} -c fmu.c -o fmu.o")
    if library.endswith(".dll"):
        (folder / "imports.def").write_text(
            "\n".join(["LIBRARY msvcrt.dll", "EXPORTS", *_FROM_MSVCRT.split()])
        )
        _zig(folder, "dlltool -m i386:x86-64 -d imports.def -l msvcrt-imports.lib")
        _zig(folder, f"lld-link -dll -noentry -lldmingw -brepro fmu.o msvcrt-imports.lib -out:{library}")
    else:
        options = "-dynamic -lc -fno-compiler-rt -O ReleaseFast -fstrip"
        _zig(folder, f"build-lib -target {target} {options} --name {name} fmu.o -femit-bin={library}")
    return (folder / library).read_bytes()


def _zig(folder: Path, arguments: str) -> None:
    # With its cache in the folder, Zig needs no home to write to.
    caches = dict.fromkeys(["ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"], str(folder / "cache"))
    command = [sys.executable, "-m", "ziglang", *arguments.split()]
    done = subprocess.run(command, cwd=folder, env=os.environ | caches, capture_output=True, errors="replace")
    if done.returncode:
        raise SteadyplantError(
            f"Zig could not build the FMU's binaries: {done.stderr[-500:].strip()} "
            "Upgrade ziglang, or export without binaries."
        )


def _universal(*libraries: bytes) -> bytes:
    """Mach-O files as one: a big-endian table of their processors and places, then each on a 16 KiB page."""
    table, pages = struct.pack(">II", 0xCAFEBABE, len(libraries)), b""
    for library in libraries:
        pages += bytes(-len(pages) % 2**14)
        processor = struct.unpack_from("<II", library, 4)
        table += struct.pack(">5I", *processor, 2**14 + len(pages), len(library), 14)
        pages += library
    return table.ljust(2**14, b"\0") + pages
