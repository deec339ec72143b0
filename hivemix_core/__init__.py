"""Formats, features, learners, stages, metrics and model files. Knows no engine."""

__version__ = "0.6.0"
