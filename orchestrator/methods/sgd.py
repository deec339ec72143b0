"""What all SGD epochs share."""

import math
from typing import Any

from hivemix_core.errors import HivemixError
from orchestrator.options import Options
from orchestrator.workspace import Reports, check_count, total


def parameters(
    options: Options, epoch: int, shards: int, typical_weight: float, penalised: bool
) -> dict[str, Any]:
    rate = options.learning_rate / math.sqrt(epoch)
    l2 = (options.l2 or 0.0) / shards if penalised else 0.0
    return {
        "seed": options.seed,
        "epoch": epoch,
        "rate": rate,
        "l2": l2,
        "typical_weight": typical_weight,
    }


def check_mix(reports: Reports, shards: int, owners: int, epoch: int) -> None:
    check_count("mix", "updates", total(reports, "shards"), shards * owners)
    if not all(report["finite"] for report in reports):
        raise HivemixError(f"the weights overflowed in epoch {epoch}. Lower --learning-rate.")
