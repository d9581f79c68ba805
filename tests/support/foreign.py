"""A worker in a thread that knows only the two routes of the first protocol, in JSON."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

from tests.support.processes import free_port
from tests.support.rod import SIZE, rod


class ForeignWorker(ThreadingHTTPServer):
    """`before(number)` runs before each call. Until the worker closes, `hang` does not return."""

    def __init__(self, before=lambda _: None, factor=1.0, size=SIZE, **info):
        super().__init__(("127.0.0.1", free_port()), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.info = {"name": "rod", "state_size": size, "input_size": 1, "dt": 0.1} | info
        self.before, self.factor, self.rod = before, factor, rod(size=size)
        self.rows, self.closing = [], threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def hang(self):
        self.closing.wait()

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A caller may have hung up."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.reply(self.server.info)

    def do_POST(self):
        query, worker = (
            json.loads(self.rfile.read(int(self.headers["Content-Length"]))),
            self.server,
        )
        worker.rows.append(len(query["states"]))
        worker.before(len(worker.rows))
        states = worker.rod.step(np.array(query["states"]), np.array(query["inputs"]))
        self.reply({"states": (worker.factor * states).tolist()})

    def reply(self, content):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    def log_message(self, *_):
        pass
