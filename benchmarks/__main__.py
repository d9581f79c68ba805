"""`python -m benchmarks [NAME ...]`: the named benchmarks, or all, as one Markdown table."""

import pkgutil
import sys
from importlib import import_module

import benchmarks

if __name__ == "__main__":
    everything = [module.name for module in pkgutil.iter_modules(benchmarks.__path__)]
    print("| Work | Measured | Target | Detail |\n|---|---|---|---|")
    for name in sys.argv[1:] or [name for name in everything if name != "__main__"]:
        module = import_module(f"benchmarks.{name}")
        for row in getattr(module, "measure", list)():
            print(row, flush=True)
