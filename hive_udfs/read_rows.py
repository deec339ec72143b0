"""The TRANSFORM script that turns a table's rows into records: `-m hive_udfs.read_rows TASK`."""

import sys

from hive_udfs.tasks import unpacked
from hivemix_core.startup import start_quickly


def main() -> None:
    start_quickly()
    import pyarrow as pa

    from hivemix_core.formats.table_text import read_rows
    from hivemix_core.line_worker import Tally
    from hivemix_core.stored_rows import stored

    task, tally = unpacked(sys.argv[1]), Tally()

    def job() -> None:
        schema = pa.ipc.read_schema(pa.py_buffer(bytes.fromhex(task["schema"])))
        for record in stored(tally.name, read_rows(sys.stdin.buffer, schema), task["kind"]):
            tally.write(record)
        tally.finish()

    tally.run(task, job)


if __name__ == "__main__":
    main()
