"""`hivemix.import_model` and `hivemix.export_model`: Hivemall's model tables, in and out."""

import warnings
from pathlib import Path
from typing import Any

from hivemix.model import Model
from hivemix.places import Conf, PathLike, engine_for, located, output_for
from hivemix_core.errors import HivemixError
from hivemix_core.features.hivemall import ADDED_BIAS
from hivemix_core.features.mhash import checked_slots
from hivemix_core.formats.files import is_urls
from hivemix_core.formats.weight_dumps import write_dump
from orchestrator import exporting, importing
from orchestrator.engines.sql_engine import SqlEngine
from orchestrator.sql.names import Name
from orchestrator.tables import Destination


class ExportWarning(UserWarning):
    """The weights were written, but Hivemall's query needs more than them to score as we do."""


def import_model(
    source: Any,
    out: PathLike | None = None,
    *,
    features: str = "features",
    bias: str | int | None = ADDED_BIAS,
    hashing: int | None = None,
    overwrite: bool = False,
    engine: Any = None,
    conf: Conf = None,
) -> Model:
    """A model from Hivemall's `(feature, weight)`: a table, its dump, or a table in memory.

    It scores the arrays in the column `features`. The feature `bias` becomes the intercept. With
    `hashing`, it hashes the arrays' names as `feature_hashing(features, '-features N')` does.
    """
    if not features.strip():
        raise HivemixError("--features names the column of arrays that the model will score.")
    if is_urls(source):
        raise HivemixError("a model cannot be imported from a URL. Give its table or a local copy.")
    slots = None if hashing is None else checked_slots(hashing)
    conventions = importing.Conventions(features, None if bias is None else str(bias), slots)
    with engine_for(None, engine, conf=conf) as on:
        source = located(source, on)
        place = None if out is None else output_for(out, on, overwrite, source)
        if isinstance(source, Name):
            assert isinstance(on, SqlEngine)
            into = place if isinstance(place, Destination) else None
            model = Model(*importing.import_table(on, source, conventions, into))
            if into:
                return model
        else:
            model = Model(*importing.import_dump(source, conventions))
        if out is not None:
            model.save(out, engine=on, overwrite=overwrite)
    return model


def export_model(
    model: Model,
    out: PathLike,
    *,
    bias: str | int | None = None,
    overwrite: bool = False,
    engine: Any = None,
    conf: Conf = None,
) -> str:
    """Write a plain `(feature, weight)` table or file. Returns the name that the bias has there.

    By default that is `0`, or the name that it was imported from.
    """
    if is_urls(out):
        raise HivemixError("a model cannot be exported to a URL. Give a table or a local file.")
    weights = model._weights
    with engine_for(None, model._engine(engine), conf=conf) as on:
        stored = model._stored()
        place = output_for(out, on, overwrite, stored)
        name = exporting.bias_name(weights, model.settings, None if bias is None else str(bias))
        if isinstance(place, Destination):
            exporting.export_table(weights, name, place)
        else:
            assert isinstance(place, Path)
            write_dump(place, exporting.renamed(weights, name))
    for caveat in exporting.caveats(model.settings):
        warnings.warn(caveat, ExportWarning, stacklevel=2)
    return name
