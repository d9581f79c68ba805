"""The process that runs attempts.

It takes one order a line, echoes empty lines, and ends when its input closes.
"""

import json
import os
import queue
import signal
import threading
from contextlib import closing
from typing import IO

import numpy as np

from romcert.model.dynamics.polynomial import Operators
from romcert.processes import private_input
from romcert_server import logs
from romcert_server.attempt.execution import execute
from romcert_server.attempt.link import Link
from romcert_server.attempt.messages import DONE, Assignment


def main() -> None:
    orders = queue.Queue[bytes]()

    def listen(pipe: IO[bytes]) -> None:
        for line in pipe:
            if line.strip():
                orders.put(line)
            else:
                os.write(1, b"\n")
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the runner's to handle
    threading.Thread(target=listen, args=[private_input()], daemon=True).start()
    logs.configure()
    # Load the compiled kernel while there is nothing else to do.
    Operators.affine(np.eye(1), np.eye(1), np.zeros(1)).simulate(np.zeros(1), np.eye(1))
    while True:
        order = json.loads(orders.get())
        with closing(Link(*order["link"])) as link:
            execute(Assignment(**order["assignment"]), link)
        os.write(1, DONE + b"\n")


if __name__ == "__main__":
    main()
