"""Which engine, method, learner and options go together."""

from hivemix_core.errors import HivemixError

_LINEAR = {
    "lbfgs": ("logistic", "hinge", "ranking"),
    "ipm": ("logistic",),
    "bagging": ("logistic",),
}
SUPPORTED = dict.fromkeys(("local", "spark", "hive", "pig", "hadoop"), _LINEAR)
PREDICTION_MIXES = ("prediction-avg", "prediction-vote")
MIXES = {  # the first is the default
    "lbfgs": ("evidence",),
    "ipm": ("avg", "vote", "evidence"),
    "bagging": ("avg", "vote", "evidence", *PREDICTION_MIXES),
}
# The options that only some methods take.
METHODS_WITH = {
    "l1": ("lbfgs",),
    "bags": ("bagging",),
    "start": ("lbfgs", "ipm"),
    "validation": ("lbfgs", "ipm"),
    "oof": ("lbfgs",),
    "group": ("lbfgs",),
}
# The learners of each task that has many labels, on every engine and by `lbfgs` alone.
TASK_LEARNERS = {"multilabel": ("logistic", "hinge", "ranking"), "multiclass": ("logistic",)}
# The options that a task or another option rules out.
RULED_OUT: dict[str, tuple[str, ...]]
RULED_OUT = dict.fromkeys(TASK_LEARNERS, ("start", "validation", "sample_negatives"))
RULED_OUT |= {"oof": ("start", "sample_negatives"), "group": ("sample_negatives",)}
# These run as queries or scripts, unless they mix by evidence or have one of the options below.
RELATIONAL = {(e, method) for e in ("spark", "hive", "pig") for method in ("ipm", "bagging")}
PACKED_OPTIONS = ("start", "validation", "min_count", "sample_negatives")


def check_supported(engine: str, method: str = "lbfgs", learner: str = "logistic") -> None:
    if engine not in SUPPORTED:
        raise HivemixError(f"there is no engine {engine!r}. Choose from: {', '.join(SUPPORTED)}.")
    methods = SUPPORTED[engine]
    if method not in methods:
        raise HivemixError(f"{engine} has no method {method!r}. Choose from: {', '.join(methods)}.")
    if learner not in methods[method]:
        choices = ", ".join(methods[method])
        raise HivemixError(
            f"{method} on {engine} has no learner {learner!r}. Choose from: {choices}."
        )
