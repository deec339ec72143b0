"""What the commands of the relational plan's learners share."""

import sys
from argparse import ArgumentParser
from io import BufferedReader
from typing import cast

from hivemix_core.startup import start_quickly


def run_learner(learner: str, parser: ArgumentParser) -> None:
    """`parser` has the learner's own options: with one dash, as to Hive two begin a comment."""
    add = parser.add_argument
    add("-rate", type=float, help="of a first SGD pass; by default near 0.1, to suit the rows")
    add("-typical-weight", type=float, default=1.0, help="the row weight that counts as 1")
    add("-seed", type=int, default=0)
    add("-report", action="store_true", help="write counts and errors as rows, for a scheduler")
    options = vars(parser.parse_args())

    start_quickly()
    from hivemix_core.learners.streaming import STREAMS
    from hivemix_core.worker import run_script

    stream = STREAMS[learner](sys.stdout.buffer, report := options.pop("report"))
    run_script(
        lambda: stream.learn(cast(BufferedReader, sys.stdin.buffer), options),
        (lambda message: stream.write_trailer(error=message)) if report else None,
    )
