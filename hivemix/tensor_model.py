"""A model that is not a relation: a net, or a blend."""

from pathlib import Path
from typing import Any, NoReturn

from hivemix.model import Model
from hivemix.places import Conf, PathLike, local_output
from hivemix_core.errors import HivemixError
from hivemix_core.formats.files import is_urls
from hivemix_core.tensor_file import Members, Nets, write_tensors
from orchestrator.weights import AnyWeights


class TensorModel(Model):
    """It predicts and evaluates as any model does, and is stored as one safetensors file."""

    _is_a_relation = False

    def __init__(self, tensors: Nets | Members, settings: dict[str, Any]) -> None:
        self.settings, self._tensors, self._table, self._file = settings, tensors, None, None

    def __repr__(self) -> str:
        return f"<hivemix.Model: {self.settings['learner']}, {self.summary['features']:,} features>"

    @property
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
