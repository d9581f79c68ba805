"""An FMU's shared libraries: for every platform with zig, or else for this one with `cc`."""

import platform
import shutil
import struct
import subprocess
import tempfile
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path

from romcert.errors import RomcertError

FLAGS = ("-std=c99", "-O2", "-fvisibility=hidden", "-fno-stack-protector", "-ffp-contract=off")
"""Without fused multiplications, ARM rounds as x86 does."""
QUICK = ("-fno-inline-functions", "-fno-unroll-loops")
"""These take half of the compiler's time, and a step gains nothing by them."""
SYSTEMS = {
    "windows": ("win64", ".dll", "windows-gnu"),
    "linux": ("linux64", ".so", "linux-gnu.2.17"),
    "darwin": ("darwin64", ".dylib", "macos.11.0"),
}
"""The folder in FMI 2.0, the library's suffix, and zig's name for the oldest system it runs on."""
C_LIBRARY = "calloc malloc free memcpy memmove memset memcmp strcmp strlen"
MATHEMATICS = "exp log pow sqrt fmax round"
IMPORTS = {
    "windows": {"ucrtbase.dll": f"{C_LIBRARY} {MATHEMATICS}", "ntdll.dll": "__chkstk"},
    "linux": {"libc.so.6": f"{C_LIBRARY} bcmp", "libm.so.6": MATHEMATICS},
}
"""All that the C source needs of a system. zig would first build a whole C library of its own."""
GLIBC = {"x86_64": "GLIBC_2.2.5", "aarch64": "GLIBC_2.17"}
"""The first version on each processor, which has all of those."""


@dataclass(frozen=True)
class Platform:
    processor: str
    system: str

    def __str__(self) -> str:
        return f"{self.processor}-{self.system}"

    def path(self, version: int, identifier: str) -> str:
        """FMI 2.0 has names of its own for x86, and takes those of FMI 3.0 for other processors."""
        older, suffix, _ = SYSTEMS[self.system]
        folder = older if (version, self.processor) == (2, "x86_64") else self
        return f"binaries/{folder}/{identifier}{suffix}"


PLATFORMS = [Platform(each, system) for system in SYSTEMS for each in ("x86_64", "aarch64")]
MACS = Platform("x86_64", "darwin"), Platform("aarch64", "darwin")


def binaries(sources: Mapping[str, str], version: int, identifier: str) -> dict[str, bytes]:
    """By their paths in the FMU. The `sources` hold fmu.c, and all that it includes."""
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(len(PLATFORMS)) as pool:
        folder = Path(name)
        for file, text in sources.items():
            (folder / file).write_text(text, encoding="ascii")
        if find_spec("ziglang"):
            libraries = pool.map(partial(_cross_compiled, folder, identifier), PLATFORMS)
            built = dict(zip(PLATFORMS, libraries, strict=True))
        elif own := _own_compiler():
            _run(folder, own[0], *FLAGS, "-shared", "-fPIC", "fmu.c", "-o", "own.lib", "-lm")
            built = {own[1]: (folder / "own.lib").read_bytes()}
        else:
            built = {}
    if version == 2 and all(each in built for each in MACS):
        # Many importers look in darwin64 on any Mac.
        built[MACS[0]] = _universal([built[each] for each in MACS])
    return {each.path(version, identifier): library for each, library in built.items()}


def note_on_binaries() -> str | None:
    """What an FMU from this machine lacks."""
    if find_spec("ziglang"):
        return None
    own = _own_compiler()
    held = f"has a binary only for {own[1]}" if own else "has no binary, only its C source"
    return (
        f"This FMU {held}. To add those for Windows, Linux and macOS, run "
        "`pip install 'romcert[fmu]'` on the machine that exports, and export again."
    )


def _own_compiler() -> tuple[str, Platform] | None:
    machine = platform.machine().lower()
    processor = {"amd64": "x86_64", "arm64": "aarch64"}.get(machine, machine)
    own = Platform(processor, platform.system().lower())
    compiler = shutil.which("cc") or shutil.which("gcc") or shutil.which("clang")
    return (compiler, own) if compiler and own in PLATFORMS else None


def _cross_compiled(sources: Path, identifier: str, target: Platform) -> bytes:
    (folder := sources / str(target)).mkdir()
    _, suffix, system = SYSTEMS[target.system]
    library = identifier + suffix
    options = ["-target", f"{target.processor}-{system}", "-lc", "-OReleaseFast", "-fstrip"]
    # zig would spend far longer on its own libraries than on the model, which needs none of them.
    options += ["-fno-compiler-rt", "-fno-ubsan-rt", "--name", identifier]
    # With caches that go with the folder, an export needs no home and leaves nothing behind.
    options += ["--cache-dir", "cache", "--global-cache-dir", "cache"]
    options += ["-fPIC", "-cflags", *FLAGS, *QUICK, "--"]
    if target.system == "darwin":
        _zig(folder, "build-lib", "-dynamic", *options, "../fmu.c", f"-femit-bin={library}")
        return (folder / library).read_bytes()
    _zig(folder, "build-obj", *options, "../fmu.c", "-femit-bin=fmu.obj")
    if target.system == "windows":
        _link_for_windows(folder, target.processor, library)
    else:
        _link_for_linux(folder, target.processor, library, options)
    return (folder / library).read_bytes()


def _link_for_windows(folder: Path, processor: str, library: str) -> None:
    machine, imports = {"x86_64": "i386:x86-64", "aarch64": "arm64"}[processor], IMPORTS["windows"]
    for name, functions in imports.items():
        lines = [f"LIBRARY {name}", "EXPORTS", *functions.split()]
        (folder / f"{name}.def").write_text("\n".join(lines), encoding="ascii")
        _zig(folder, "dlltool", "-m", machine, "-d", f"{name}.def", "-l", f"{name}.lib")
    options = ["-dll", "-noentry", "-nodefaultlib", "-noimplib", "-Brepro", f"-out:{library}"]
    options += ["-alternatename:___chkstk_ms=__chkstk"]  # MinGW's name for the check of the stack
    _zig(folder, "lld-link", *options, "fmu.obj", *(f"{name}.lib" for name in imports))


def _link_for_linux(folder: Path, processor: str, library: str, compiling: list[str]) -> None:
    """Against empty libraries that have the names and the versions of the real ones."""
    imports = IMPORTS["linux"]
    empty = "".join(f"void {name}(void) {{}}\n" for name in " ".join(imports.values()).split())
    (folder / "empty.c").write_text(empty, encoding="ascii")
    plain = "-cflags", "-fno-builtin", "--"
    _zig(folder, "build-obj", *compiling, *plain, "empty.c", "-femit-bin=empty.obj")
    for name, functions in imports.items():
        versions = f"{GLIBC[processor]} {{ global: {functions.replace(' ', '; ')}; local: *; }};"
        (folder / "versions").write_text(versions, encoding="ascii")
        named = "--version-script=versions", "-soname", name, "-o", name
        _zig(folder, "ld.lld", "-shared", *named, "empty.obj")
    options = ["-shared", "-s", "--no-undefined", "--eh-frame-hdr", "-z", "now", "-soname", library]
    _zig(folder, "ld.lld", *options, "-o", library, "fmu.obj", *imports)


def _universal(libraries: list[bytes]) -> bytes:
    """Mach-O libraries as one file, in which each starts at a page of 2¹⁴ bytes."""
    page, header, body = 2**14, struct.pack(">II", 0xCAFEBABE, len(libraries)), b""
    for library in libraries:
        body += bytes(-len(body) % page)
        processor = struct.unpack_from("<II", library, 4)
        header += struct.pack(">5I", *processor, page + len(body), len(library), 14)
        body += library
    return header.ljust(page, b"\0") + body


def _zig(folder: Path, *arguments: str) -> None:
    """The program itself: by `python -m ziglang`, twenty starts of Python would come on top."""
    _run(folder, str(files("ziglang") / "zig"), *arguments)


def _run(folder: Path, *command: str) -> None:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise RomcertError(f"The C compiler failed on the FMU:\n{done.stderr[:2000]}")
