"""A calculator. It takes one order at a time, and ends when its input closes."""

import gc
import logging
import os
import pickle
import queue
import shutil
import signal
import threading
import time
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from romcert.errors import LimitExceeded, RomcertError
from romcert.processes import private_pipes
from romcert.wire.guard import INTERNAL_ERROR, status_of
from romcert.wire.problem import Problem
from romcert_server import logs
from romcert_server.calculators.parcels import IN_MEMORY, LENGTH, Order, Result, framed, spill
from romcert_server.store.disk import disk_space

READY = "romcert.learning", "romcert_server.calculators.run_files", "numba"
"""They take a second, which no request should wait for. The collector then leaves them alone."""
LONG_WORK = 0.1
"""Seconds of work that can leave large arrays in cycles, which count against the next."""
NO_MEMORY = "The request needs more memory than the coordinator's machine gives it."


def main() -> None:
    source, sink = private_pipes()
    orders = queue.SimpleQueue[bytes]()

    def listen() -> None:
        while head := source.read(LENGTH.size):
            orders.put(source.read(*LENGTH.unpack(head)))
        os._exit(0)

    def send(message: object) -> None:
        sink.write(framed(message))
        sink.flush()

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the coordinator's to handle
    threading.Thread(target=listen, daemon=True).start()
    logs.configure()
    for name in READY:
        import_module(name)
    send(os.getpid())  # on Windows, the process that was started may be only a launcher
    gc.freeze()
    while True:
        order, started = orders.get(), time.process_time()
        send(_outcome(pickle.loads(order)))
        if time.process_time() - started > LONG_WORK:
            gc.collect()


def _outcome(order: Order) -> Result | Problem:
    try:
        with disk_space():
            result = order.work()
        if isinstance(result.content, Path):
            shutil.move(result.content, order.overflow)
        elif len(result.content) > IN_MEMORY:
            spill(order.overflow, result.content)
        else:
            return result
        return replace(result, content=order.overflow)
    except RomcertError as error:
        return Problem.of(error, status_of(error))
    except MemoryError:
        return Problem.of(LimitExceeded(NO_MEMORY), 413)
    except Exception:
        logging.getLogger("romcert").exception("A request failed")
        return INTERNAL_ERROR


if __name__ == "__main__":
    main()
