"""Runs each stage that it is sent in a new process. Forking saves the second that imports take."""

import gc
import json
import os
import pickle
import sys
import traceback

import hivemix
from hivemix_core import wire, worker


def load_kernels():
    rows = {"site": ["a", "b"] * 60, "price": [i / 7 for i in range(120)], "y": [1, 0, 0] * 40}
    hivemix.train(rows, "y", threads=1).evaluate(rows, threads=1)
    gc.freeze()


def serve_one():
    stage, parameters, text = pickle.load(sys.stdin.buffer)
    records = worker.work(stage, json.loads(parameters), wire.decode(text.splitlines()))
    pickle.dump(b"".join(line for r in records for line in wire.encode(r)), sys.stdout.buffer)
    sys.stdout.flush()


def fork_and_serve():
    if os.fork():
        return os.wait()[1] == 0
    try:
        serve_one()
        os._exit(0)
    except EOFError:
        os._exit(1)
    except BaseException:
        traceback.print_exc()
        os._exit(1)


if __name__ == "__main__":
    load_kernels()
    while fork_and_serve():
        pass
