"""The local engine as a cluster would run it.

Every record goes through the wire codec and a text sort, parameters go through JSON, and each run
of a stage has a new process. That is forked from one with the kernels loaded, to save the imports.
"""

import json
import multiprocessing
from collections import defaultdict

from hivemix_core import wire, worker
from orchestrator.engines.local import LocalEngine

_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(["tests.warm_worker"])


def _work(connection, stage, parameters):
    lines = connection.recv_bytes().splitlines(keepends=True)
    records = worker.work(stage, json.loads(parameters), wire.decode(lines))
    connection.send_bytes(b"".join(line for record in records for line in wire.encode(record)))


class PipedEngine(LocalEngine):
    def run(self, stage, parameters, inputs):
        records = (record for relation in inputs for record in self.collect(relation))
        lines = sorted(line for record in records for line in wire.encode(record))
        output = self.pipe(stage, json.dumps(parameters), b"".join(lines))
        by_kind = defaultdict(list)
        for record in wire.decode(sorted(output.splitlines())):
            by_kind[record.kind].append(record)
        for record in by_kind.get("error", ()):
            raise worker.error_from(record.payload)
        return {kind: self.put(records) for kind, records in by_kind.items()}

    def pipe(self, stage, parameters, text):
        ours, theirs = _PROCESSES.Pipe()
        process = _PROCESSES.Process(target=_work, args=(theirs, stage, parameters))
        process.start()
        theirs.close()
        with ours:
            ours.send_bytes(text)
            output = ours.recv_bytes()
        process.join()
        assert process.exitcode == 0
        return output
