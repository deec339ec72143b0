"""Bagging: one round, in which each model is fitted to a bootstrap sample of one shard."""

from typing import Any

from hivemix_core.learners.bagging import MOST_EPOCHS
from hivemix_core.metrics import constant_log_loss
from hivemix_core.records import Payload
from orchestrator import l2_search
from orchestrator.checks import Reports, total
from orchestrator.options import Options
from orchestrator.state import State

_LEAST_MODELS = 10  # by default


def settings(options: Options, sgd: dict[str, Any], facts: Payload, shards: int) -> dict[str, Any]:
    """The fields of `Bagging`. The penalty is each model's own."""
    unit = l2_search.unit(facts["typical_value"], sgd["typical_weight"])
    default = 0.0 if options.epochs == 1 else l2_search.unsearched(unit)
    one_each = options.shards or options.mix == "evidence"
    return {
        "seed": options.seed,
        "bags": options.bags or (1 if one_each else -(-_LEAST_MODELS // shards)),
        "l2": default if options.l2 is None else options.l2,
        "epochs": options.epochs or MOST_EPOCHS,
        "rate": sgd["rate"],
        "typical_weight": sgd["typical_weight"],
    }


def conclude(state: State, members: Reports) -> None:
    packed, judged = state.packed, total(members, "judged")
    constant = constant_log_loss(packed.positives, packed.negatives)
    loss = total(members, "loss") / judged if judged else constant
    state.record("bagging", loss)
    state.validation = {"kind": "out-of-bag", "logloss": loss, "constant_logloss": constant}
    state.done, state.converged = True, all(member["converged"] for member in members)
    state.more = {"models": len(members), "epochs": max(member["epochs"] for member in members)}
    if state.options.l2 is not None or state.sgd["l2"]:
        state.l2 = state.sgd["l2"]
        state.l2_source = "default" if state.options.l2 is None else "given"
