"""Engines can lose or repeat records without a word, so every step's reports are added up."""

from typing import Any

from hivemix_core.errors import HivemixError
from hivemix_core.records import Payload

Reports = list[Payload]


def total(reports: Reports, fact: str) -> Any:
    return sum(report[fact] for report in reports)


def check_count(step: str, what: str, found: int, expected: int) -> None:
    if found != expected:
        raise HivemixError(f"the {step} step accounted for {found:,} of {expected:,} {what}.")
