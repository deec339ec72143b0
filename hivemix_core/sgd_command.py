"""Map-only logistic regression: one SGD pass over each shard that it is sent.

Reads `shard, row_id, label, weight, features, weights`, and writes `feature, weight`.
"""

import argparse
import sys
from io import BufferedReader
from typing import cast

from hivemix_core.startup import start_quickly


def main(name: str) -> None:
    parser = argparse.ArgumentParser(name, description=__doc__)
    # One dash, because to Hive's SET two would begin a comment.
    add = parser.add_argument
    add("-epoch", type=int, default=1, help="from 1; it reshuffles, and lowers the rate")
    add("-rate", type=float, help="in epoch 1; by default 0.1, and less for long rows")
    add("-l2", type=float, default=0.0, help="one shard's share of the penalty")
    add("-typical-weight", type=float, default=1.0, help="the row weight that counts as 1")
    add("-seed", type=int, default=0)
    add("-report", action="store_true", help="write counts and errors as rows, for a scheduler")
    options = vars(parser.parse_args())

    start_quickly()
    from hivemix_core.learners.streaming import learn_stream, write_trailer
    from hivemix_core.worker import run_script

    source, out = cast(BufferedReader, sys.stdin.buffer), sys.stdout.buffer
    run_script(
        lambda: learn_stream(source, out, **options),
        (lambda message: write_trailer(out, error=message)) if options["report"] else None,
    )
