"""The protocol of the hive, pig and hadoop engines, with no cluster and so far quicker.

Lines go through a text sort, and each task has a new process.
"""

import json
import pickle
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

from hivemix_core.line_worker import SUMMARY
from orchestrator.engines.remote.lines import LineEngine


class PipedEngine(LineEngine):
    workers = None

    def __init__(self):
        super().__init__("piped", None, None, {"hivemix.clientBytes": "0"})
        self.kept = defaultdict(list)

    def pipe(self, task, lines):
        if self.workers is None or self.workers.poll() is not None:
            command = [sys.executable, Path(__file__).with_name("forking_worker.py")]
            self.workers = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        pickle.dump((json.dumps(task), lines), self.workers.stdin)
        self.workers.stdin.flush()
        return pickle.load(self.workers.stdout)

    def close(self):
        super().close()
        if self.workers:
            self.workers.communicate()

    def _submit(self, job):
        for line in self.pipe(job.task, sorted(self._lines(job.inputs))):
            kind = line.split(b"\t")[1].decode()
            self.kept[f"{'summary' if kind in SUMMARY else kind}_{job.serial}"].append(line)

    def _upload(self, relations):
        self.kept.update({name: list(lines) for name, lines in relations.items()})

    def _lines(self, names):
        return (line for name in names for line in reversed(self.kept[name]))

    def _delete(self, names):
        for name in names:
            del self.kept[name]

    def _leave_work_place(self, remove):
        self.kept.clear()
