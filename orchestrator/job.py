"""What a training run is asked to do."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from hivemix_core.errors import HivemixError
from hivemix_core.features.recipe import Roles
from hivemix_core.features.targets import Target
from hivemix_core.formats.source import Source
from hivemix_core.nets.availability import check_torch_for
from orchestrator.engines.base import Engine
from orchestrator.methods import method_for
from orchestrator.options import Options
from orchestrator.starting import Start
from orchestrator.support import NETS, check_supported

if TYPE_CHECKING:
    from orchestrator.predictions import Output
    from orchestrator.tables import Destination


@dataclass(frozen=True)
class Job:
    source: Source
    target: Target
    roles: Roles
    options: Options
    into: "Destination | None" = None  # without one, the weights come to the client
    start: Start | None = None
    validation: Source | None = None
    fix: dict[str, str] = field(default_factory=dict)  # for scoring; training reads the real values
    oof: "Output | None" = None  # for the out-of-fold predictions
    id: str | None = None  # the column that names their rows
    group: str | None = None  # the column whose rows are held out together


def check_job(engine: Engine, job: Job) -> None:
    """Refuse what is known to fail before any row is read."""
    options = job.options
    check_learner(engine, options.learner, options.method)
    options.check_task(job.target.task)
    if (options.oof or options.blended) and not hasattr(method_for(options), "fit_folds"):
        raise HivemixError(f"--learner {options.learner} goes with neither --oof nor a blend.")


def check_learner(engine: Engine, learner: str, method: str = "lbfgs") -> None:
    check_supported(engine.name, method, learner)
    if learner in NETS:
        check_torch_for([learner])
