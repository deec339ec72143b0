"""The losses of the linear learners. Each is the `loss` of the module that has its name."""

import importlib

from hivemix_core.linear.base import Loss


def loss_named(name: str) -> Loss:
    return importlib.import_module(f"{__name__}.{name}").loss
