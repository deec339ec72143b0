"""A model that is not a relation: a net, or a blend."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from hivemix.fixing import Fixes
from hivemix.model import Model
from hivemix.places import Conf, PathLike, local_output
from hivemix_core.errors import HivemixError
from hivemix_core.formats.files import is_urls
from hivemix_core.jit import Array
from hivemix_core.tensor_file import Members, Nets, write_tensors
from orchestrator.weights import AnyWeights


class TensorModel(Model):
    """It predicts and evaluates as any model does, and is stored as one safetensors file."""

    def __init__(self, tensors: Nets | Members, settings: dict[str, Any]) -> None:
        self.settings, self._tensors, self._table, self._file = settings, tensors, None, None

    def __repr__(self) -> str:
        return f"<hivemix.Model: {self.settings['learner']}, {self.summary['features']:,} features>"

    @functools.cached_property
    def members(self) -> list[Model]:
        """The models of a blend, each of which can be used alone."""
        if not isinstance(self._tensors, Members):
            return []
        return list(map(model_of, self._tensors.weights, self.settings["members"]))

    def save(
        self, path: PathLike, *, engine: Any = None, conf: Conf = None, overwrite: bool = False
    ) -> None:
        write_tensors(out := file_for(path), self._tensors, self.settings)
        self._file = out.absolute()

    def _margins_of_row(self, row: Any, fix: Fixes) -> Any:
        margins = self._blended(lambda member: member._margins_of_row(row, None), fix)
        return None if margins is None else margins[0]

    def _margins_in_process(self, data: Any, fix: Fixes, threads: int | None) -> Array | None:
        return self._blended(lambda member: member._margins_in_process(data, None, threads), fix)

    def _blended(self, margins_of: Callable[[Model], Any], fix: Fixes) -> Array | None:
        """Nets need an engine. So does a fixed value, which only some members may have learned."""
        has_nets = not self.members or any(isinstance(m, TensorModel) for m in self.members)
        if has_nets or fix is not None or self.settings.get("fixed"):
            return None
        from hivemix_core.stacking.of_margins import blended_margins

        margins = list(map(margins_of, self.members))
        if any(each is None for each in margins):
            return None
        return blended_margins(self.settings["stacker"], np.column_stack(margins))

    @property
    def _weights(self) -> NoReturn:
        raise HivemixError(
            f"a model of {self.settings['learner']} is not a relation of features and weights, so "
            "only `predict`, `evaluate` and `report` can use it."
        )

    weights = _weights

    @property
    def _scored(self) -> AnyWeights:
        return self._tensors


def model_of(weights: AnyWeights, settings: dict[str, Any]) -> Model:
    if isinstance(weights, Nets | Members):
        return TensorModel(weights, settings)
    return Model(weights, settings)


def file_for(out: PathLike, *inputs: Any) -> Path:
    """A bare name is a file here, even on an engine that has tables."""
    if is_urls(out):
        raise HivemixError(f"a net or a blend is stored in a local file, and {out} is a URL.")
    return local_output(out, *inputs)
