"""CalculiX and OpenFOAM as their users run them, read without any of romcert's code."""

import os
import re
import shutil
import subprocess

import numpy as np

from tests.support.programs import require

FOAM = {"WM_PROJECT_DIR": "/usr/share/openfoam"}


def calculix(deck):
    """The ids, and the values at each time, of the deck's own *NODE PRINT."""
    subprocess.run([require("ccx"), deck.stem], cwd=deck.parent, check=True, capture_output=True)
    blocks = re.split(r".*for set.*", deck.with_suffix(".dat").read_text())[1:]
    tables = np.array([np.loadtxt(each.splitlines()) for each in blocks])
    tables = tables[:, np.argsort(tables[0, :, 0])]
    return tables[0, :, 0].astype(int), tables[:, :, 1:].reshape(len(blocks), -1)


def foam(case, program, *arguments):
    command = [require(program), *arguments]
    done = subprocess.run(command, cwd=case, env=FOAM | os.environ, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-1000:] + done.stderr
    return done.stdout


def cell_values(path):
    text = path.read_text().partition("internalField")[2].partition(";")[0].partition("(")[2]
    return np.array(re.sub("[()]", " ", text).split(), float)


def openfoam(case, program="scalarTransportFoam", fields="T", every=1):
    """The fields after each step, from a copy of the case that only writes more."""
    shutil.copytree(case, copy := case.with_name("by-hand"), dirs_exist_ok=True)
    if not (copy / "constant/polyMesh").exists():
        foam(copy, "blockMesh")
    with (copy / "system/controlDict").open("a") as control:
        control.write(f"writeControl timeStep; writeInterval {every}; writePrecision 17;")
        control.write("writeFormat ascii; writeCompression off;")
    before = set(copy.iterdir())
    foam(copy, program)
    times = sorted(set(copy.iterdir()) - before, key=lambda path: float(path.name))
    return np.array([np.concatenate([cell_values(t / name) for name in fields]) for t in times])


def own_run(solver, **parameters):
    """The states after each step under the deck's own loads."""
    info = solver.info
    if info.restarts:
        return solver.rollout(info.initial_state, info.own_inputs, parameters)
    return solver.run(info.own_inputs, parameters)[1:]
