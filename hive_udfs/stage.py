"""The packed plan's TRANSFORM script: `python -m hive_udfs.stage ROLE`.

The task is the last field of every line. A client cannot send the server a file, and a recipe can
be too long for a command.
"""

import itertools
import sys

from hive_udfs.tasks import unpacked
from hivemix_core.startup import start_quickly


def main() -> None:
    start_quickly()
    from hivemix_core.line_worker import serve

    if first := sys.stdin.buffer.readline():
        task = first.rpartition(b"\t")[2].strip()
        lines = itertools.chain([first], sys.stdin.buffer)
        serve(sys.argv[1], unpacked(task), (line[: line.rindex(b"\t")] + b"\n" for line in lines))


if __name__ == "__main__":
    main()
