"""`hivemix.train`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, cast, overload

from hivemix import arguments
from hivemix.arguments import Names, names_in
from hivemix.model import Model
from hivemix.places import Conf, PathLike, engine_for, located, output_for
from hivemix.progress_bars import progress_display
from hivemix_core.features.recipe import Roles
from hivemix_core.formats.source import Source
from orchestrator import scheduler
from orchestrator.options import Options
from orchestrator.scheduler import Job
from orchestrator.sql.names import Name

if TYPE_CHECKING:
    from orchestrator.tables import Destination


@overload
def train(
    data: Any, label: Any = None, *, dry_run: Literal[False] = ..., **options: Any
) -> Model: ...
@overload
def train(data: Any, label: Any = None, *, dry_run: Literal[True], **options: Any) -> str: ...
def train(
    data: Any,
    label: Any = None,
    *,
    out: PathLike | None = None,
    overwrite: bool = False,
    dry_run: bool = False,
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
    engine: Any = None,
    conf: Conf = None,
    threads: int | None = None,
    memory: int | str | None = None,
    progress: bool = False,
    **reading: str | None,
) -> Model | str:
    """Train a logistic regression: minimise the summed log loss plus `l2` / 2 * |w|^2.

    `data` is a path, folder or glob, or a list of them; a pandas or Arrow table, or a dict of
    columns; a SciPy or NumPy matrix; a Spark DataFrame; or a table or URL on a cluster. `label`,
    `weight`, `clicks` and `impressions` name columns, or for data in memory may hold a value for
    each row. `engine` is a name, a URL or a SparkSession. `reading` takes `where`, `format`,
    `separator` and `decimal`. The other arguments are the options of `hivemix train`. A `dry_run`
    returns the script in place of a model.
    """
    target, extra = arguments.target_from(
        label=label, clicks=clicks, impressions=impressions, weight=weight
    )
    crosses = arguments.crosses_in(cross)
    roles = Roles(names_in(ignore), names_in(categorical), names_in(numeric), crosses, day_first)
    options = Options(method, learner, epochs, l2, learning_rate, shards, owners, seed)
    with engine_for(data, engine, threads, memory, conf) as on, progress_display(progress) as bars:
        source = Source(located(data, on), extra_columns=extra, **reading)
        place = None if out is None else output_for(out, on, overwrite, source.data)
        table = cast("Destination", place) if isinstance(located(out, on), Name) else None
        job = Job(source, target, roles, options, table)
        if dry_run:
            return scheduler.describe(on, job, bars)
        model = Model(*scheduler.train(on, job, bars))
        if out is not None and table is None:
            bars.begin("Writing the model")
            model.save(out, engine=on)
    return model
