"""The packed plan's worker for TRANSFORM: runs one stage on sorted lines of records."""

import argparse
import json
from pathlib import Path

from hivemix_core.startup import start_quickly


def main() -> None:
    parser = argparse.ArgumentParser("python -m hive_udfs.stage", description=__doc__)
    parser.add_argument("stage")
    parser.add_argument("parameters", type=Path, help="a JSON file")
    options = parser.parse_args()

    start_quickly()
    from hivemix_core.worker import serve

    serve(options.stage, json.loads(options.parameters.read_bytes()))


if __name__ == "__main__":
    main()
