"""`hivemix doctor`: a tiny job that shows whether an engine works, and if not, why."""

from collections.abc import Iterator
from importlib.resources import files

import numpy as np
import pyarrow as pa

from hivemix_core import __version__
from hivemix_core.errors import HivemixError
from hivemix_core.records import Payload, Record
from orchestrator.engines.base import Engine
from orchestrator.engines.remote.engine import RemoteEngine
from orchestrator.engines.remote.lines import LineEngine
from orchestrator.engines.remote.remedies import ASK_THE_DOCTOR, NO_PYTHON


def examine(engine: Engine) -> Iterator[tuple[str, str]]:
    """Each thing that is in order, as it is found to be. The first that is not raises an error."""
    yield "engine", engine.reach()
    worker = _guarded_checkup(engine) if isinstance(engine, LineEngine) else _checkup(engine)
    yield "worker", f"hivemix {__version__} on Python {worker['python']} at {worker['executable']}"
    if not worker["compiled"]:
        yield "kernels", "loaded, not compiled"
    else:
        yield (
            "kernels",
            f"{worker['compiled']} had to be compiled. If that happens again, every task loses "
            "seconds: ship the environment that `hivemix pack-env` makes.",
        )


def _checkup(engine: Engine) -> Payload:
    table = pa.table({"site": ["a", "b"] * 20, "price": np.arange(40) / 7, "y": [0, 1] * 20})
    rows = engine.put([Record(0, "rows", 0, {"table": table, "ids": np.arange(40)})])
    run = engine.run_remotely if isinstance(engine, RemoteEngine) else engine.run
    (report,) = engine.collect(run("checkup", {"label": "y"}, [rows])["report"])
    return report.payload


def _guarded_checkup(engine: LineEngine) -> Payload:
    """Engines lose what a script says as it fails, so `doctor_guard` runs first and reports it."""
    source = (files(__package__) / "doctor_guard.py").read_bytes()
    python = engine.python
    # As numbers, since no engine's quoting can then spoil it.
    engine.python = [*python, "-c", f"exec(bytes({tuple(source)}))".replace(" ", "")]
    try:
        return _checkup(engine)
    except HivemixError as error:
        said = str(error)
        if "a worker has " in said:
            raise HivemixError(f"{said} Install hivemix {__version__} there. {NO_PYTHON}") from None
        if said.endswith((ASK_THE_DOCTOR, NO_PYTHON)):
            name = python[0] if len(python) == 1 else "python3"
            raise HivemixError(f"the workers cannot start {name}. {NO_PYTHON}") from None
        raise
    finally:
        engine.python = python
