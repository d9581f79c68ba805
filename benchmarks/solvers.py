"""Solvers that cost nothing, or a known time, so that only our own overhead is measured."""

import sys
import time

import numpy as np

import romcert
from romcert_solvers import examples


def trivial(size):
    return romcert.FunctionSolver(lambda x, u: 0.5 * x + u[0], state_size=size, input_size=1, dt=1)


def paced(seconds, cubic=0.0):
    """The explicit pipe on about 10,000 nodes, which takes this long for each step."""
    inner = examples.explicit_pipe(10_000).solver

    def step(x, u):
        done = time.perf_counter() + seconds
        answer = inner.step(x[None], u[None])[0] - cubic * x * x * x
        time.sleep(max(0, done - time.perf_counter() - 1e-4))
        return answer

    return romcert.FunctionSolver(
        step, state_size=inner.info.state_size, input_size=5, dt=inner.info.dt
    )


def serve_um_bridge(size, port):
    import functools

    import umbridge
    from aiohttp import web

    class Trivial(umbridge.Model):
        def get_input_sizes(self, config):
            return [size, 1]

        def get_output_sizes(self, config):
            return [size]

        def supports_evaluate(self):
            return True

        def __call__(self, vectors, config):
            return [(0.5 * np.array(vectors[0]) + vectors[1][0]).tolist()]

    web.run_app = functools.partial(web.run_app, host="127.0.0.1")  # not every interface
    web.Application = functools.partial(web.Application, client_max_size=2**30)
    umbridge.serve_models([Trivial("forward")], port)


if __name__ == "__main__":
    serve_um_bridge(*map(int, sys.argv[1:]))
