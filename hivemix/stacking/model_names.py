"""Which model each file of predictions belongs to."""

import glob
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from hivemix_core.errors import HivemixError
from hivemix_core.formats.files import FILE_SUFFIXES, is_paths
from hivemix_core.formats.source import folded, listed

Models = dict[str, Any]  # each one's file or table, by name
_WORD = re.compile(r"[^\W\d_]+|\d+")


def named(given: Any) -> Models:
    """A file's model is named by what sets its path apart: `a` for train.a.csv by train.b.csv."""
    entries = _entries(given)
    paths = [_bare(data) for name, data in entries if name is None and is_paths(data)]
    found = iter(_differences(paths))
    models: Models = {}
    for number, (name, data) in enumerate(entries, 1):
        name = name or (next(found) if is_paths(data) else f"model{number}")
        if folded(name) in map(folded, models):
            raise HivemixError(
                f"two sets of predictions are both of the model {name!r}. Give each once, and "
                "name them if need be, like a=FILE."
            )
        models[name] = data
    return models


def matched(given: Any, names: Sequence[str]) -> Models:
    """The predictions for each of `names`. Files that name no model at all are taken in order."""
    entries, apart = _entries(given), list(named(given))
    spellings = {folded(name): name for name in names}
    owners = [spellings.get(folded(name)) for name in apart]
    if not all(owners):
        owners = [
            owner if name or not is_paths(data) else _mentioned(data, names)
            for (name, data), owner in zip(entries, owners, strict=True)
        ]
    if not any(owners) and not any(name for name, _ in entries) and len(entries) == len(names):
        owners = list(names)
    strays = [name for name, owner in zip(apart, owners, strict=True) if owner is None]
    problems = [f"no out-of-fold predictions of the model {listed(strays)}"] if strays else []
    if missing := [name for name in names if name not in owners]:
        problems.insert(0, f"no test predictions of the model {listed(missing)}")
    if twice := [name for name in names if owners.count(name) > 1]:
        problems.append(f"several test files of the model {listed(twice)}")
    if problems:
        raise HivemixError(
            f"there are {', and '.join(problems)}. The models are {listed(names)}. If the "
            f"files' names mislead, say whose they are, like {names[0]}=FILE."
        )
    return {name: entries[owners.index(name)][1] for name in names}


def _entries(given: Any) -> list[tuple[str | None, Any]]:
    """The data of each model, with the name that the user gave it."""
    entries: list[tuple[str | None, Any]] = []
    if isinstance(given, Mapping):
        entries = [(str(name), data) for name, data in given.items()]
        given = []
    for data in given if isinstance(given, list | tuple) else [given]:
        if not isinstance(data, str) or Path(data).exists():
            entries.append((None, data))
        elif files := sorted(glob.glob(data)):  # noqa: PTH207 (the pattern may be absolute)
            entries += [(None, file) for file in files]
        else:
            pair = re.fullmatch(r"([^=/]+)=(.+)", data)
            entries.append((pair[1], pair[2]) if pair else (None, data))
    if not entries:
        raise HivemixError("give the predictions of at least one model.")
    return entries


def _bare(path: Any) -> str:
    path = Path(path)
    while path.suffix.lower() in FILE_SUFFIXES:
        path = path.with_suffix("")
    return os.fspath(path)


def _words(text: str) -> list[str]:
    return [word.casefold() for word in _WORD.findall(text)]


def _differences(paths: list[str]) -> list[str]:
    """Each path without the words that all of them begin or end with."""
    stems = [Path(path).name for path in paths]
    texts = stems if len(set(stems)) == len(stems) else paths
    words = [_words(text) for text in texts]
    if len(texts) < 2 or not all(words):
        return texts
    spare = min(map(len, words)) - 1  # every name keeps a word
    tail = min(_shared_start([each[::-1] for each in words]), spare)
    head = min(_shared_start(words), spare - tail)
    places = ([word.span() for word in _WORD.finditer(text)] for text in texts)
    return [text[at[head][0] : at[-1 - tail][1]] for text, at in zip(texts, places, strict=True)]


def _shared_start(words: list[list[str]]) -> int:
    return len(os.path.commonprefix(words))  # noqa: RUF071 (these are lists, not paths)


def _mentioned(path: Any, names: Sequence[str]) -> str | None:
    """The longest of the names whose words are in the file's name, or else in its folder's."""
    for part in reversed(Path(_bare(path)).parts[-2:]):
        text = f" {' '.join(_words(part))} "
        if found := [name for name in names if f" {' '.join(_words(name))} " in text]:
            return max(found, key=len)
    return None
