"""The models that `learner` and `weighting` ask for: one, or the members of a blend."""

from dataclasses import replace
from typing import Any, cast

from hivemix.arguments import Names, names_in
from hivemix_core.errors import HivemixError
from hivemix_core.features.recipe import Roles, Weighting
from orchestrator.options import Options
from orchestrator.support import AUTO, LEARNERS, LEARNERS_WITH

_WEIGHTINGS = {"tfidf": "tfidf", "tf-idf": "tfidf", "binary": "binary"}


def variants(
    learner: Names | None, weighting: Names | None, roles: Roles, **options: Any
) -> list[tuple[Roles, Options]]:
    """In a blend, an option goes to those learners that take it."""
    learners, weightings = names_in(learner or ()) or [AUTO], _weightings(weighting, roles)
    pairs: list[tuple[str, Weighting]] = []
    for name in learners:
        in_order = name in LEARNERS and LEARNERS[name].in_order
        if in_order and not roles.text:
            raise HivemixError(f"--learner {name} reads words in order. Name columns with --text.")
        pairs += [(name, "sequence")] if in_order else [(name, w) for w in weightings]
    for listed in ("layers", "units"):
        options[listed] = _numbers(options[listed])
    options |= {"text": bool(roles.text), "blended": len(pairs) > 1}

    def options_of(name: str) -> Options:
        unwanted = [
            option
            for option, takers in LEARNERS_WITH.items()
            if name not in takers and set(takers) & set(learners) and option != "start"
        ]
        return Options(learner=name, **{k: v for k, v in options.items() if k not in unwanted})

    return [(replace(roles, weighting=each), options_of(name)) for name, each in pairs]


def _weightings(given: Names | None, roles: Roles) -> list[Weighting]:
    if given and not roles.text:
        raise HivemixError("--weighting goes with --text.")
    names = [name.lower() for name in names_in(given or ())] or ["tfidf"]
    if unknown := set(names) - _WEIGHTINGS.keys():
        raise HivemixError(f"--weighting is tfidf, binary or both, not {unknown.pop()!r}.")
    return cast(list[Weighting], list(dict.fromkeys(_WEIGHTINGS[name] for name in names)))


def _numbers(given: Any) -> list[Any] | None:
    """From `"192,64"`, a sequence or one number. `Options` refuses what is no whole number."""
    if isinstance(given, str):
        return [int(item) if item.strip().isdecimal() else item for item in given.split(",")]
    return given if given is None else list(given) if hasattr(given, "__len__") else [given]
