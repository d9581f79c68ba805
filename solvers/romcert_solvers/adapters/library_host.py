"""The process that calls a library's routine. It speaks the persistent-process protocol."""

import ctypes
import json
import math
import os
import sys
from typing import Any


def serve(routine: dict[str, Any]) -> None:
    # Whatever the routine prints goes to the log, and never into an answer.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    function = getattr(ctypes.CDLL(routine["path"]), routine["symbol"])
    size, inputs = routine["state_size"], routine["input_size"]
    for line in sys.stdin:
        values = [float(word) for word in line.split()]
        doubles = {
            "dt": routine["dt"],
            **dict(zip(routine["parameters"], values[size + inputs :], strict=True)),
        }
        scalars: dict[str, Any] = {name: ctypes.c_double(value) for name, value in doubles.items()}
        scalars |= {"state_size": ctypes.c_int(size), "input_size": ctypes.c_int(inputs)}
        status = ctypes.c_int(0)
        arguments: dict[str, Any] = {
            name: ctypes.byref(value) if routine["by_reference"] else value
            for name, value in scalars.items()
        } | {
            "state": _array(values[:size]),
            "input": _array(values[size : size + inputs]),
            "next": _array([math.nan] * size),
            "status": ctypes.byref(status),
        }
        function(*(arguments[name] for name in routine["arguments"]))
        if status.value:
            sys.exit(f"The routine set its status to {status.value}.")
        result = arguments["next" if "next" in routine["arguments"] else "state"]
        print("=", *result, file=answers, flush=True)


def _array(values: list[float]) -> Any:
    return (ctypes.c_double * len(values))(*values)


if __name__ == "__main__":
    serve(json.loads(sys.argv[1]))
