"""Which engine, method, learner and options go together.

Errors, help and tests all read these tables. docs/contributing.md shows how to add a row.
"""

from collections.abc import Iterable
from typing import NamedTuple

from hivemix_core.errors import HivemixError


class EngineRow(NamedTuple):
    place: str  # of its class, below `orchestrator.engines`
    forms: tuple[str, ...]  # that --engine takes; the engine itself reads what follows a ://
    library: str | None = None  # that it needs, from the extra that has the engine's name
    relational: bool = False  # whether it runs `ipm` and `bagging` as queries or scripts
    nets: bool = False  # whether its workers can be expected to have torch


class MethodRow(NamedTuple):
    mixes: tuple[str, ...]  # the first is the default
    takes: tuple[str, ...]  # of the options that only some methods take
    learners: tuple[str, ...] = ()  # if it is not for all


class LearnerRow(NamedTuple):
    tasks: tuple[str, ...] = ()  # besides the binary one; a task's first learner is its default
    takes: tuple[str, ...] = ()  # of the options that only some learners take
    method: str | None = None  # its module in `methods`; or else it is a loss in `linear`
    in_order: bool = False  # whether it reads a text's words as a sequence


ENGINES = {
    "local": EngineRow("local:LocalEngine", ("local",), nets=True),
    "spark": EngineRow(
        "spark.engine:SparkEngine", ("spark", "spark://HOST:PORT"), "pyspark", True, nets=True
    ),
    "hive": EngineRow("hive.engine:HiveEngine", ("hive://HOST:PORT/DATABASE",), "pyhive", True),
    "pig": EngineRow("pig.engine:PigEngine", ("pig", "pig:local"), relational=True),
    "hadoop": EngineRow("hadoop.engine:HadoopEngine", ("hadoop", "hadoop:local"), "mrjob"),
}

WEIGHT_MIXES, PREDICTION_MIXES = ("avg", "vote", "evidence"), ("prediction-avg", "prediction-vote")
METHODS = {
    "lbfgs": MethodRow(("evidence",), ("l1", "start", "validation", "oof", "group", "blended")),
    "ipm": MethodRow(WEIGHT_MIXES, ("start", "validation"), ("logistic",)),
    "bagging": MethodRow((*WEIGHT_MIXES, *PREDICTION_MIXES), ("bags",), ("logistic",)),
}

AUTO = "auto"  # the learner until the task is known
OF_LOSSES = ("l1", "l2", "sample_negatives", "start", "validation")
OF_NETS = ("layers", "batch_size", "dropout")
LEARNERS = {
    "logistic": LearnerRow(("multilabel", "multiclass"), OF_LOSSES),
    "hinge": LearnerRow(("multilabel",), OF_LOSSES),
    "ranking": LearnerRow(("multilabel",), OF_LOSSES),
    "ridge": LearnerRow(("regression",), OF_LOSSES),
    "fm": LearnerRow(("regression",), ("l2", "validation", "rank"), "fm"),
    "mlp": LearnerRow(("regression",), OF_NETS, "nets"),
    "cnn": LearnerRow(
        ("regression",), (*OF_NETS, "embedding", "filters", "filter_width"), "nets", in_order=True
    ),
    "gru": LearnerRow(("regression",), (*OF_NETS, "embedding", "units"), "nets", in_order=True),
}

# The options that a task or another option rules out.
RULED_OUT = {
    "multilabel": ("start", "validation", "sample_negatives"),
    "multiclass": ("start", "validation", "sample_negatives"),
    "regression": ("sample_negatives",),
    "blended": ("start", "sample_negatives", "oof"),
    "oof": ("start", "sample_negatives"),
    "group": ("sample_negatives",),
}
# With one of these, or a mix by evidence, no engine runs the relational plan.
PACKED_OPTIONS = ("start", "validation", "min_count", "sample_negatives", "text")


def _inverted(table: dict[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
    values = dict.fromkeys(value for some in table.values() for value in some)
    return {value: tuple(key for key in table if value in table[key]) for value in values}


# The same tables, seen from other sides.
METHODS_WITH = _inverted({name: row.takes for name, row in METHODS.items()})
LEARNERS_WITH = _inverted({name: row.takes for name, row in LEARNERS.items()})
TASK_LEARNERS = _inverted({name: row.tasks for name, row in LEARNERS.items()})
OWN_METHODS = {name: row.method for name, row in LEARNERS.items() if row.method}
LINEAR = tuple(name for name in LEARNERS if name not in OWN_METHODS)
NETS = tuple(name for name, method in OWN_METHODS.items() if method == "nets")
ENGINE_FORMS = tuple(form for row in ENGINES.values() for form in row.forms)


def engine_row(name: str) -> EngineRow:
    if name not in ENGINES:
        raise HivemixError(f"there is no engine {name!r}. Choose from: {', '.join(ENGINES)}.")
    return ENGINES[name]


def learners_of(engine: str, method: str) -> list[str]:
    left_out = () if engine_row(engine).nets else NETS
    return [name for name in METHODS[method].learners or LEARNERS if name not in left_out]


def check_supported(engine: str, method: str, learner: str) -> None:
    if method not in METHODS:
        raise HivemixError(f"{engine} has no method {method!r}. Choose from: {', '.join(METHODS)}.")
    if learner not in (AUTO, *(choices := learners_of(engine, method))):
        raise HivemixError(
            f"{method} on {engine} has no learner {learner!r}. Choose from: {', '.join(choices)}."
        )


def either(choices: Iterable[str]) -> str:
    *others, last = choices
    return f"{', '.join(others)} or {last}" if others else last
