"""Imported by the process that the piped engine's workers are forked from: loads the kernels."""

import hivemix
import tests.piped_engine  # noqa: F401

_rows = {"site": ["a", "b"] * 60, "price": [i / 7 for i in range(120)], "y": [1, 0, 0] * 40}
hivemix.train(_rows, "y", threads=1).evaluate(_rows, threads=1)
