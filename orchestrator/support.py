"""Which engine, method and learner go together."""

from hivemix_core.errors import HivemixError

_LINEAR = {"lbfgs": ("logistic",), "ipm": ("logistic",)}
SUPPORTED = dict.fromkeys(("local", "spark", "hive", "pig", "hadoop"), _LINEAR)
# These run as queries or scripts; the rest use the packed plan.
RELATIONAL = {("spark", "ipm"), ("hive", "ipm"), ("pig", "ipm")}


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
