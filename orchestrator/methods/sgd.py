"""What all SGD epochs share."""

import math
from typing import Any

from hivemix_core.errors import HivemixError
from hivemix_core.records import Payload
from orchestrator.options import Options
from orchestrator.workspace import Reports, check_count, total

_RATE = 0.1
_SHORT_ROW = 24  # features


def first_settings(
    options: Options, survey: Payload, shards: int, penalised: bool
) -> dict[str, Any]:
    """The settings of the first epoch, from the facts of the sample."""
    # A row's features all move together, so at one rate long rows overshoot.
    rate = round(_RATE * math.sqrt(_SHORT_ROW / max(survey["row_size"], _SHORT_ROW)), 6)
    events = survey["positive_events"] + survey["negative_events"]
    return {
        "seed": options.seed,
        "epoch": 1,
        "rate": options.learning_rate or rate,
        "l2": (options.l2 or 0.0) / shards if penalised else 0.0,
        "typical_weight": (survey["positives"] + survey["negatives"]) / events if events else 1.0,
    }


def later_settings(first: dict[str, Any], epoch: int) -> dict[str, Any]:
    return first | {"epoch": epoch, "rate": first["rate"] / math.sqrt(epoch)}


def check_mix(reports: Reports, shards: int, owners: int, epoch: int) -> None:
    check_count("mix", "updates", total(reports, "shards"), shards * owners)
    if not all(report["finite"] for report in reports):
        raise HivemixError(f"the weights overflowed in epoch {epoch}. Lower --learning-rate.")
