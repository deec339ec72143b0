"""Print the speed table. A ratio is the peer's time over ours; † marks a higher loss."""

import argparse
import re
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.commands import print_table
from benchmarks.table import from_python, from_the_shell, on_engines
from benchmarks.table.contest import Line, cells, settle
from benchmarks.table.files import Files

Part = Callable[[Files], Iterator[Line]]
HEADER = ("Work", "Rows", "Peer", "Time, ours / peer", "Ratio", "Test loss, ours / peer")
PARTS: dict[str, Part] = {
    "readers": from_the_shell.readers,
    "shapes": from_the_shell.shapes,
    "learners": from_the_shell.learners,
    "scoring": from_the_shell.scoring,
    "python-training": from_python.training,
    "python-scoring": from_python.scoring,
    "spark": on_engines.spark,
    "cluster": on_engines.cluster,
    "nets": from_the_shell.nets,
}


def rows_of(part: Part, files: Files, wanted: str, repeats: int) -> Iterator[tuple[str, ...]]:
    for line in part(files):
        if re.search(wanted, line.work):
            if not files.scale:
                line.ours.work()  # which compiles the kernels, once after installing
            for place, peer in enumerate(settle(line, repeats)):
                yield "" if place else line.work, *cells(line, peer)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.table", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS)[:-1])
    parser.add_argument("--lines", default="", help="only those whose work matches this pattern")
    parser.add_argument(
        "--scales",
        type=float,
        nargs="+",
        default=[0, 1],
        help="of the large files; 0 is 1,000 rows",
    )
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=1, help="the fewest runs of each entry")
    parser.add_argument("--keep", type=Path, help="a folder to keep the generated files in")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="hivemix-") as temporary:
        (folder := options.keep or Path(temporary)).mkdir(exist_ok=True)
        for name in options.only:
            rows = (
                row
                for scale in options.scales
                for row in rows_of(
                    PARTS[name], Files(folder, options.seed, scale), options.lines, options.repeats
                )
            )
            print_table(name, HEADER, rows)


if __name__ == "__main__":
    main()
