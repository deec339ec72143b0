"""`hivemix.train`."""

from collections.abc import Sequence
from typing import Any

from hivemix import arguments
from hivemix.arguments import Names, PathLike, names_in
from hivemix.model import Model
from hivemix.progress_bars import progress_display
from hivemix_core.features.recipe import Roles
from hivemix_core.formats.source import Source
from orchestrator import scheduler
from orchestrator.engines.base import Engine
from orchestrator.options import Options


def train(
    data: Any,
    label: Any = None,
    *,
    out: PathLike | None = None,
    weight: Any = None,
    clicks: Any = None,
    impressions: Any = None,
    ignore: Names = (),
    categorical: Names = (),
    numeric: Names = (),
    cross: str | Sequence[Names] = (),
    day_first: bool | None = None,
    method: str = "lbfgs",
    learner: str = "logistic",
    epochs: int | None = None,
    l2: float | None = None,
    learning_rate: float | None = None,
    seed: int = 0,
    shards: int | None = None,
    owners: int | None = None,
    engine: str | Engine = "local",
    threads: int | None = None,
    memory: int | str | None = None,
    progress: bool = False,
    **reading: str | None,
) -> Model:
    """Train a logistic regression: minimise the summed log loss plus `l2` / 2 * |w|^2.

    `data` is a path, folder or glob, or a list of them; a pandas or Arrow table, or a dict of
    columns; or a SciPy or NumPy matrix. `label`, `weight`, `clicks` and `impressions` name columns,
    or for data in memory may hold a value for each row. `reading` takes `where`, `format`,
    `separator` and `decimal`. The other arguments are the options of `hivemix train`.
    """
    target, extra = arguments.target_from(
        label=label, clicks=clicks, impressions=impressions, weight=weight
    )
    source = Source(data, extra_columns=extra, **reading)
    crosses = arguments.crosses_in(cross)
    roles = Roles(names_in(ignore), names_in(categorical), names_in(numeric), crosses, day_first)
    options = Options(method, learner, epochs, l2, learning_rate, shards, owners, seed)
    path = None if out is None else arguments.output_path(out, data)
    with (
        arguments.engine_from(engine, threads, memory) as opened,
        progress_display(progress) as bars,
    ):
        model = Model(*scheduler.train(opened, source, target, roles, options, bars))
        if path:
            bars.begin("Writing the model")
            model.save(path)
    return model
