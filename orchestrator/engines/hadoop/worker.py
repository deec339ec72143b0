"""A Hadoop Streaming task: `python -m orchestrator.engines.hadoop.worker ROLE TASK.json`.

A streaming job has one output, but the next job should read only the kinds that it needs. So only
the summary goes there. Each other kind is a side file in the task's output folder, which Hadoop
commits along with the task.
"""

import json
import os
import sys
import tempfile
from pathlib import Path
from typing import BinaryIO

from hivemix_core.startup import start_quickly


def main() -> None:
    start_quickly()
    from hivemix_core.formats.storage import storage_at
    from hivemix_core.line_worker import SUMMARY, Output, serve

    role, task = sys.argv[1], json.loads(Path(sys.argv[2]).read_bytes())
    scratch, files = Path(tempfile.mkdtemp(dir=".")), dict[str, BinaryIO]()

    class SideFiles(Output):
        def stream(self, kind: str) -> BinaryIO:
            if kind not in SUMMARY and kind not in files:
                (scratch / kind).mkdir()
                name = f"part-{os.environ['mapreduce_task_partition']}"  # noqa: SIM112
                files[kind] = (scratch / kind / name).open("wb")
            return files.get(kind, sys.stdout.buffer)

        def deliver(self) -> None:
            for file in files.values():
                file.close()
            folder = os.environ["mapreduce_task_output_dir"].replace("file:/", "/", 1)  # noqa: SIM112
            folder = folder if "://" in folder else f"file://{folder}"
            if files:
                storage_at(folder, task["hadoop"]).put([scratch / kind for kind in files], folder)

    serve(role, task, sys.stdin.buffer, SideFiles() if role == "stage" else None)


if __name__ == "__main__":
    main()
