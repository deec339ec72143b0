"""Which engine, method, learner and options go together."""

from hivemix_core.errors import HivemixError

AUTO = "auto"  # the learner until the task is known
LINEAR, NETS = ("logistic", "hinge", "ranking", "ridge"), ("mlp", "cnn", "gru")
UNCALIBRATED = ("hinge", "ranking", "ridge")  # their margins are not log odds
OF_SEQUENCES = ("cnn", "gru")
OWN_METHODS = {"fm": "fm"} | dict.fromkeys(NETS, "nets")  # modules that stand in for `lbfgs`
_EVERYWHERE = {"lbfgs": (*LINEAR, "fm"), "ipm": ("logistic",), "bagging": ("logistic",)}
SUPPORTED = dict.fromkeys(("local", "spark"), _EVERYWHERE | {"lbfgs": (*LINEAR, "fm", *NETS)})
SUPPORTED |= dict.fromkeys(("hive", "pig", "hadoop"), _EVERYWHERE)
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
    "blended": ("lbfgs",),
}
# The options that only some learners take.
LEARNERS_WITH: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("l1", "sample_negatives"), LINEAR),
    **dict.fromkeys(("l2", "validation"), (*LINEAR, "fm")),
    **dict.fromkeys(("layers", "batch_size", "dropout"), NETS),
    **dict.fromkeys(("filters", "filter_width"), ("cnn",)),
    "start": LINEAR,
    "rank": ("fm",),
    "embedding": OF_SEQUENCES,
    "units": ("gru",),
}
# The learners of each task but the binary one, by `lbfgs` alone. The first is the default.
TASK_LEARNERS = {
    "multilabel": ("logistic", "hinge", "ranking"),
    "multiclass": ("logistic",),
    "regression": ("ridge", "fm", *NETS),
}
# The options that a task or another option rules out.
RULED_OUT: dict[str, tuple[str, ...]]
RULED_OUT = dict.fromkeys(TASK_LEARNERS, ("start", "validation", "sample_negatives"))
RULED_OUT |= {"regression": ("sample_negatives",), "blended": ("start", "sample_negatives", "oof")}
RULED_OUT |= {"oof": ("start", "sample_negatives"), "group": ("sample_negatives",)}
# These run as queries or scripts, unless they mix by evidence or have one of the options below.
RELATIONAL = {(e, method) for e in ("spark", "hive", "pig") for method in ("ipm", "bagging")}
PACKED_OPTIONS = ("start", "validation", "min_count", "sample_negatives", "text")


def check_supported(engine: str, method: str = "lbfgs", learner: str = "logistic") -> None:
    if engine not in SUPPORTED:
        raise HivemixError(f"there is no engine {engine!r}. Choose from: {', '.join(SUPPORTED)}.")
    methods = SUPPORTED[engine]
    if method not in methods:
        raise HivemixError(f"{engine} has no method {method!r}. Choose from: {', '.join(methods)}.")
    if learner not in (AUTO, *methods[method]):
        choices = ", ".join(methods[method])
        raise HivemixError(
            f"{method} on {engine} has no learner {learner!r}. Choose from: {choices}."
        )
