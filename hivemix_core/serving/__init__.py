"""Scoring in the caller's process, with weights that are indexed once and then kept."""
