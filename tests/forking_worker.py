"""Runs each task that it is sent in a new process. Forking saves the second that imports take."""

import gc
import json
import os
import pickle
import sys
import tempfile
from contextlib import suppress

import hivemix
from hivemix_core import line_worker


def load_kernels():
    rows = {"site": ["a", "b"] * 60, "price": [i / 7 for i in range(120)], "y": [1, 0, 0] * 40}
    hivemix.train(rows, "y", threads=1).evaluate(rows, threads=1)
    gc.freeze()


def serve_one(task, lines):
    with tempfile.TemporaryFile() as output:
        if not os.fork():
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            os.dup2(output.fileno(), 1)
            line_worker.serve("stage", json.loads(task), lines)
        os.wait()
        output.seek(0)
        pickle.dump(output.readlines(), sys.stdout.buffer)
    sys.stdout.flush()


if __name__ == "__main__":
    load_kernels()
    with suppress(EOFError):
        while True:
            serve_one(*pickle.load(sys.stdin.buffer))
