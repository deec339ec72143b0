"""The packed plan's streaming UDF: `python -m pig_scripts.stage ROLE TASK.json`."""

import json
import sys
from pathlib import Path

from hivemix_core.startup import start_quickly

if __name__ == "__main__":
    start_quickly()
    from hivemix_core.line_worker import serve

    serve(sys.argv[1], json.loads(Path(sys.argv[2]).read_bytes()), sys.stdin.buffer)
