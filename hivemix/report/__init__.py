"""`hivemix report`: one HTML page about a model and some rows, which loads nothing else."""

from hivemix.report.page import write_report

__all__ = ["write_report"]
