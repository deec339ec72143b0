"""The loop that runs a stage in a process of its own: sorted lines in, lines out.

python -m hivemix_core.worker STAGE PARAMETERS.json
"""

import itertools
import json
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from hivemix_core import wire
from hivemix_core.errors import BadValueError, HivemixError
from hivemix_core.records import Payload, Record, by_kind
from hivemix_core.stages import find_stage


def work(stage: str, parameters: dict[str, Any], records: Iterable[Record]) -> Iterator[Record]:
    """Run `stage` on each key's records.

    An error that users should read travels as a record, because engines lose a task's stderr.
    """
    function = find_stage(stage)
    for key, group in itertools.groupby(records, lambda record: record.key):
        try:
            yield from function(key, by_kind(group), **parameters)
        except HivemixError as error:
            yield Record(key, "error", 0, {"arguments": error.args})


def error_from(payload: Payload) -> HivemixError:
    """The exception behind a record of kind `error`."""
    arguments = payload["arguments"]
    return BadValueError(*arguments) if len(arguments) > 1 else HivemixError(*arguments)


def main(stage: str, parameters_file: str) -> None:
    parameters = json.loads(Path(parameters_file).read_bytes())
    for record in work(stage, parameters, wire.decode(sys.stdin.buffer)):
        sys.stdout.buffer.writelines(wire.encode(record))


if __name__ == "__main__":
    main(*sys.argv[1:])
