"""The `umbridge` package's own server, on a free port of loopback, which it prints.

Usage: umbridge_server.py WORKERS [LOG]; the borehole appends each input to LOG.
"""

import pathlib
import socket
import sys
import time

import numpy as np
import umbridge
from aiohttp import web

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parents[2] / "docs/examples"))
from borehole_server import Borehole
from heat_server import CELL_COUNTS, HeatModel


class LoggedBorehole(Borehole):
    def __call__(self, parameters, config):
        if len(sys.argv) > 2:
            with open(sys.argv[2], "a") as log:
                print(parameters, file=log)
        time.sleep(config.get("seconds", 0))
        return super().__call__(parameters, config)


class FallibleModel(Borehole):
    """Takes [mode] and [a, b], and in mode 0 returns [a + b] and [a - b, a b]."""

    def get_input_sizes(self, config):
        return [1, 2]

    def get_output_sizes(self, config):
        return [1, 2]

    def __call__(self, parameters, config):
        (mode,), (a, b) = parameters
        if mode == 1:
            raise ArithmeticError("the mesh is degenerate")
        invalid_outputs = {2: [float("nan")], 3: [float("-inf")], 4: [1, 2]}
        return [invalid_outputs.get(mode, [a + b]), [a - b, a * b]]


class HalvingModel(Borehole):
    """Halves its input in place, which truncates if the array has an integer type."""

    def get_input_sizes(self, config):
        return [1]

    def __call__(self, parameters, config):
        x = np.array(parameters[0])
        x[0] = x[0] / 2
        return [x.tolist()]


listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
# serve_models has no parameter for the listen address.
run_app = web.run_app
web.run_app = lambda app, port: run_app(app, sock=listener, print=None)
umbridge.serve_models(
    [LoggedBorehole("borehole"), FallibleModel("fallible"), HalvingModel("halve")]
    + [HeatModel(name) for name in CELL_COUNTS],
    max_workers=int(sys.argv[1]),
)
