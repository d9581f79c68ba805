"""The binaries for each platform, and the source that an importer builds itself."""

import os
import platform
import re
import shutil
import subprocess
import sys
import zipfile
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import fmpy
import numpy as np
import pytest
from fmpy.validation import validate_fmu
from numpy.testing import assert_allclose

import romcert
from romcert.export import export
from romcert.model.dynamics import Closure, Operators
from romcert.model.dynamics.monomials import Monomials
from tests.support.fmus import INPUTS, instance, simulate
from tests.support.models import FORMS, random_model
from tests.support.networks import network, solver_of
from tests.support.programs import lacking, require

HEADERS = Path(fmpy.__file__).with_name("c-code")
FOLDERS = {
    2: ["win64", "linux64", "darwin64"],
    3: ["x86_64-windows", "x86_64-linux", "x86_64-darwin"],
}
ARM = ["aarch64-windows", "aarch64-linux", "aarch64-darwin"]


def wide_closure():
    """It calls exp and log, and its arrays fill more than the one page of stack that Windows
    gives without a check."""
    rng, parameters = np.random.default_rng(0), FORMS["parametric"]["parameters"]
    coefficients = 0.03 * rng.standard_normal((5, 10)) - 0.4 * np.eye(5, 10, 1)
    affine = Operators(Monomials.affine(9), coefficients, 2, 0, parameters)
    arrays = (0.03 * rng.standard_normal(shape) for shape in [(1100, 9), (20, 1100), (5, 20), 2])
    return replace(random_model(parameters=parameters), dynamics=Closure.of(affine, *arrays))


@pytest.fixture(scope="module", params=[2, 3])
def made(request, tmp_path_factory):
    """The version, the FMU, its model, and what two of its variables are under INPUTS."""
    if not find_spec("ziglang"):
        lacking("the extra `fmu` is not installed")
    if request.param == 2:
        model = wide_closure()
        run = model.predict(INPUTS, parameters={"mu": 1, "nu": 1})
        expected = {"output_1": run.outputs[:, 0], "output_2": run.outputs[:, 1]}
    else:
        solver = solver_of(network(0))
        options = {"horizon": 35, "input_range": (-1, 1), "parameters": {"k": 1, "h": 1}}
        model = romcert.learn(solver, rank=3, **options)
        run = model.predict(INPUTS)
        expected = {"output_1": run.outputs[:, 0], "error_bound": run.error_bound}
    path = str(tmp_path_factory.mktemp("fmu") / "model.fmu")
    assert export(model, path, fmi=request.param) is None
    return request.param, path, model, expected


def functions_of(version):
    """All that the standard's header declares, less those of FMI 2.0 for model exchange alone."""
    header = (HEADERS / f"fmi{version}Functions.h").read_text()
    if version == 2:
        header = re.sub(r"(?s)(.*)for Model Exchange\n.*for Co-Simulation\n", r"\1", header)
    return set(re.findall(r"_Export \w+TYPE\s+(\w+);", header))


def told(program, *arguments):
    return subprocess.check_output([require(program), *arguments], text=True)


def library_in(path, folder):
    (library,) = Path(fmpy.extract(path, f"{path}.unpacked"), "binaries", folder).iterdir()
    return library


def test_fmpy_runs_the_binary_for_this_machine(made):
    _, path, model, expected = made
    assert validate_fmu(path) == []
    result = simulate(path, model, INPUTS, every=0.5)
    for name, values in expected.items():
        assert_allclose(result[name][::2], values, rtol=1e-7, atol=1e-12)


@pytest.mark.parametrize("arm", [False, True])
def test_each_binary_exports_the_standards_functions_and_needs_only_its_system(made, arm):
    version, path, *_ = made
    windows, linux, mac = (library_in(path, each) for each in (ARM if arm else FOLDERS[version]))
    assert [each.name for each in (windows, linux, mac)] == [
        f"romcert_model.{suffix}" for suffix in ("dll", "so", "dylib")
    ]
    wanted, processor = functions_of(version), "aarch64" if arm else "x86_64"
    assert len(wanted) == {2: 34, 3: 75}[version]

    text = told("llvm-readobj", "--coff-exports", "--needed-libs", windows)
    assert f"Arch: {processor}" in text
    assert set(re.findall(r"Name: (\w+)\n", text.split("Export {", 1)[1])) == wanted
    assert set(re.findall(r"^ +(\S+\.dll)", text, re.MULTILINE)) <= {"ucrtbase.dll", "ntdll.dll"}

    text = told("llvm-readobj", "--needed-libs", linux)
    assert f"Arch: {processor}" in text
    assert set(re.findall(r"^ +(\S+\.so\S*)", text, re.MULTILINE)) <= {"libc.so.6", "libm.so.6"}
    assert set(told("llvm-nm", "-Dj", "--defined-only", linux).split()) == wanted
    for needed in told("llvm-nm", "-Dju", linux).split():
        assert int(re.fullmatch(r"\w+@GLIBC_2\.(\d+).*", needed)[1]) <= 17

    for name in {"arm64"} if arm else {"x86_64", "arm64" if version == 2 else "x86_64"}:
        found = told("llvm-nm", f"--arch={name}", "-gj", "--defined-only", mac)
        # The linker's own symbols begin with two underscores.
        assert set(re.findall(r"^_([a-z]\w+)$", found, re.MULTILINE)) == wanted
        text = told("llvm-objdump", "--macho", f"--arch={name}", "--private-headers", mac)
        assert re.findall(r"LC_LOAD_DYLIB\n.*\n +name (\S+)", text) == [
            "/usr/lib/libSystem.B.dylib"
        ]
        assert name == "x86_64" or "LC_CODE_SIGNATURE" in text  # ARM Macs load nothing unsigned
        imports = told("llvm-nm", f"--arch={name}", "-mu", mac)
        assert imports.count("(undefined)") == imports.count("(from libSystem)") > 0


@pytest.fixture(scope="module")
def wine(tmp_path_factory):
    """Runs a program in a Wine of its own."""
    program, server = require("wine"), require("wineserver")
    if platform.machine() != "x86_64":
        pytest.skip("Wine runs x86 programs only on that processor")
    settings = {"WINEPREFIX": str(prefix := tmp_path_factory.mktemp("wine")), "WINEDEBUG": "-all"}
    settings = os.environ | settings | {"WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe="}
    yield lambda path: subprocess.run([program, path], cwd=path.parent, env=settings, check=True)
    for option in ("--kill", "--wait"):
        subprocess.run([server, option], env=settings, check=False)
    shutil.rmtree(prefix)


def build_importer(folder, **definitions):
    def zig(*arguments):
        caches = dict.fromkeys(["ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"], str(folder))
        command = [sys.executable, "-m", "ziglang", *arguments]
        subprocess.run(command, cwd=folder, env=os.environ | caches, check=True)

    flags = ["-target", "x86_64-windows-gnu", "-std=c99", "-O1", "-ffreestanding", "-w"]
    flags += [f"-D{name}={value}" for name, value in definitions.items()]
    zig("cc", *flags, "-c", Path(__file__).with_name("importer.c"), "-o", "importer.obj")
    imports = {
        "kernel32": "LoadLibraryA GetProcAddress ExitProcess",
        "ucrtbase": "fopen fread fwrite fclose",
    }
    for name, functions in imports.items():
        lines = [f"LIBRARY {name}.dll", "EXPORTS", *functions.split()]
        (folder / f"{name}.def").write_text("\n".join(lines))
        zig("dlltool", "-m", "i386:x86-64", "-d", f"{name}.def", "-l", f"{name}.lib")
    options = ["-entry:start", "-subsystem:console", "-nodefaultlib"]
    zig("lld-link", *options, "importer.obj", "kernel32.lib", "ucrtbase.lib")
    return folder / "importer.exe"


def test_the_windows_binary_matches_predict_under_wine(made, wine, tmp_path):
    version, path, model, expected = made
    shutil.copy(library_in(path, FOLDERS[version][0]), tmp_path / "model.dll")
    INPUTS.tofile(tmp_path / "inputs.bin")
    token = f'"{fmpy.read_model_description(path).guid}"'
    with instance(path) as here:
        first, second = (here.references[name] for name in expected)
        options = {"VERSION": version, "TOKEN": token, "STEP": float(model.dt)}
        wine(build_importer(tmp_path, FIRST=first, SECOND=second, **options))
        written = (tmp_path / "outputs.bin").read_bytes()
        found = np.frombuffer(written[: INPUTS.nbytes]).reshape(-1, 2)
        wanted = np.column_stack([*expected.values()])[1:]
        assert_allclose(found[:, 0], wanted[:, 0], rtol=0, atol=1e-12)
        assert_allclose(found[:, 1], wanted[:, 1], rtol=1e-7)

        here.state("set", here.state("deserialize", written[INPUTS.nbytes :]))
        assert here.get(*expected) == found[-1].tolist()


def test_the_source_fits_the_standards_headers_and_has_its_prefix(made, tmp_path):
    version, path, model, expected = made
    folder = Path(fmpy.extract(path, tmp_path))
    flags = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-fPIC", f"-I{HEADERS}"]
    compile_it = [*flags, folder / "sources/fmu.c"]
    if version == 3:  # FMPy's header of FMI 2.0 never adds the prefix
        told("cc", *compile_it, "-c", "-o", tmp_path / "fmu.o")
        found = told("llvm-nm", "-gj", "--defined-only", tmp_path / "fmu.o").split()
        assert all(name.startswith("romcert_model_") for name in found)
        assert set(found) >= {f"romcert_model_{name}" for name in functions_of(3)}
    (files,) = fmpy.read_model_description(folder).buildConfigurations[0].sourceFileSets
    definitions = [f"-D{each.name}={each.value}" for each in files.preprocessorDefinitions]
    own = folder / "binaries" / (fmpy.platform if version == 2 else fmpy.platform_tuple)
    (library,) = own.iterdir()
    told("cc", *compile_it, *definitions, "-shared", "-o", library, "-lm")
    result = simulate(str(folder), model, INPUTS)
    for name, values in expected.items():
        assert_allclose(result[name], values, rtol=1e-7, atol=1e-12)


@pytest.mark.usefixtures("without_zig")
def test_without_the_extra_the_export_says_what_it_lacks(tmp_path, monkeypatch):
    def exported():
        note = export(random_model(), tmp_path / "model.fmu", fmi=3)
        assert "pip install 'romcert[fmu]'" in note
        with zipfile.ZipFile(tmp_path / "model.fmu") as archive:
            return note, [name.split("/")[1] for name in archive.namelist() if "binaries" in name]

    note, folders = exported()
    assert folders == [fmpy.platform_tuple]
    assert f"only for {fmpy.platform_tuple}" in note
    monkeypatch.setenv("PATH", str(tmp_path))
    note, folders = exported()
    assert folders == []
    assert "no binary" in note
