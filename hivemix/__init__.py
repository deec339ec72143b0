"""Train sparse models where the data lives.

>>> import hivemix
>>> clicks = {"site": ["a", "a", "a", "b", "b", "b"], "click": [1, 1, 0, 0, 0, 1]}
>>> model = hivemix.train(clicks, label="click")
>>> model.predict({"site": ["a", "b", "never seen"]}).round(2).tolist()
[0.57, 0.43, 0.5]
"""

import importlib
from typing import TYPE_CHECKING, Any

from hivemix_core import __version__
from hivemix_core.errors import HivemixError

if TYPE_CHECKING:
    from hivemix.estimators import HivemixClassifier, HivemixRegressor
    from hivemix.hashing import mhash
    from hivemix.hivemall import export_model, import_model
    from hivemix.model import Model, load
    from hivemix.stacking.estimators import StackClassifier, StackRegressor
    from hivemix.stacking.stacker import Stacker, load_stacker, stack
    from hivemix.training import train

__all__ = [
    "HivemixClassifier",
    "HivemixError",
    "HivemixRegressor",
    "Model",
    "StackClassifier",
    "StackRegressor",
    "Stacker",
    "__version__",
    "export_model",
    "import_model",
    "load",
    "load_stacker",
    "mhash",
    "stack",
    "train",
]

# Imported on first use: numba and scikit-learn take a second that `--help` should not.
_MODULES = {
    "HivemixClassifier": "estimators",
    "HivemixRegressor": "estimators",
    "Model": "model",
    "StackClassifier": "stacking.estimators",
    "StackRegressor": "stacking.estimators",
    "Stacker": "stacking.stacker",
    "export_model": "hivemall",
    "import_model": "hivemall",
    "load": "model",
    "load_stacker": "stacking.stacker",
    "mhash": "hashing",
    "stack": "stacking.stacker",
    "train": "training",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'hivemix' has no attribute {name!r}")
    return getattr(importlib.import_module(f"hivemix.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
