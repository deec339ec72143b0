"""The local engine as a cluster would run it.

Every record goes through the wire codec and a text sort, parameters go through JSON, and each run
of a stage has a new process.
"""

import json
import pickle
import subprocess
import sys
from pathlib import Path

from hivemix_core import wire, worker
from hivemix_core.records import by_kind
from orchestrator.engines.local import LocalEngine


class PipedEngine(LocalEngine):
    workers = None

    def run(self, stage, parameters, inputs):
        records = (record for relation in inputs for record in self.collect(relation))
        lines = sorted(line for record in records for line in wire.encode(record))
        output = self.pipe(stage, json.dumps(parameters), b"".join(lines))
        kinds = by_kind(wire.decode(sorted(output.splitlines())))
        for record in kinds.get("error", ()):
            raise worker.error_from(stage, record.payload)
        return {kind: self.put(records) for kind, records in kinds.items()}

    def pipe(self, stage, parameters, text):
        if self.workers is None or self.workers.poll() is not None:
            command = [sys.executable, Path(__file__).with_name("forking_worker.py")]
            self.workers = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        pickle.dump((stage, parameters, text), self.workers.stdin)
        self.workers.stdin.flush()
        return pickle.load(self.workers.stdout)

    def close(self):
        super().close()
        if self.workers:
            self.workers.communicate()
