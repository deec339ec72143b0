"""The stages of the packed plan, written once for every engine.

A stage is a pure function `(key, inputs, **parameters)` that yields records. Its parameters are
JSON values. docs/architecture.md shows which kinds of record each one reads and writes.
"""

import pkgutil
from collections.abc import Callable, Iterator

from hivemix_core.records import Record

Stage = Callable[..., Iterator[Record]]

_MODULES = {
    "files": ["read_files", "write_files"],
    "checkup": ["checkup"],
    "survey": ["survey"],
    "pack": ["pack"],
    "relational": ["examples"],
    "ownership": ["bequeath", "count_words", "own", "prune"],
    "mixing": ["learn", "bag", "mix", "export_members"],
    "owner": ["spread", "descend", "sum_up", "meet", "export"],
    "gradient": ["hold_out", "gradient", "judge", "tally_margins"],
    "labels": ["name_labels", "label_gradient", "tally_labels"],
    "identified_rows": ["pack_identified"],
    "out_of_fold": ["predict_held", "put_in_order", "sample_held"],
    "label_scoring": ["score_labels", "rank_labels", "actual"],
    "factor_owners": ["choose_factored", "start_machines", "mix_machines", "export_machine"],
    "factor_teams": ["sum_features", "join_team", "learn_factors"],
    "nets": ["send_to_nets", "train_nets", "score_nets"],
    "blending": ["blend"],
    "scored_rows": ["pack_to_score"],
    "look_up": ["load", "look_up"],
    "scoring": ["score", "attach", "rank"],
    "contributions": ["explain", "attribute", "strongest_features"],
}
LONG_STAGES = ("train_nets",)  # they take minutes, even on small inputs


def find_stage(name: str) -> Stage:
    """One of these, or any other as `MODULE:FUNCTION`.

    Imports only that stage's module, which matters in a short-lived task.
    """
    listed = (f"{__name__}.{module}:{name}" for module, names in _MODULES.items() if name in names)
    return pkgutil.resolve_name(next(listed, name))
