"""Storing a run's state between epochs, and going on from it.

A run that goes on reads and packs its rows again, which shows whether they have changed. It then
takes the stored state, and those of its relations that the later epochs made.
"""

import hashlib
import json
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, fields
from typing import Any

from hivemix_core.errors import HivemixError
from hivemix_core.records import Record
from orchestrator import interrupts
from orchestrator.checkpoint_folder import Folder, LaterFormatError, Stored, read_note
from orchestrator.engines.base import Engine
from orchestrator.leftovers import Claim, claim_in, remove_runs
from orchestrator.options import Options
from orchestrator.state import State
from orchestrator.workspace import Workspace

WORK_PER_SAVE = 10  # so saving takes a tenth of the time at most


class Checkpoint:
    """Without a `folder` it stores nothing."""

    def __init__(self, folder: Folder | None = None) -> None:
        self._folder, self._since = folder, time.monotonic()
        self._identity, self._noting_seconds = "", 0.002
        self._packed: dict[str, list[Any]] = {}  # the first epoch's relations, by kind and place
        self._written: dict[str, Stored] = {}  # by relation
        self.note: dict[str, Any] = {"epoch": None, "members": {}}
        if folder:
            with self._or_afresh():
                self.note = read_note(folder.path, "progress") or self.note

    def recognise(self, work: Workspace, state: State) -> None:
        """Take note of a job that has had its first epoch."""
        self._identity, self._written = _identity(work, state), {}
        self._packed = {
            name: [kind, place]
            for kind, names in work.lasting().items()
            for place, name in enumerate(names)
        }
        self._since = time.monotonic()

    def resume(self, work: Workspace, state: State) -> State:
        """The stored state, if it is this job's; or else `state`."""
        if not (self._folder and (stored := self.note["epoch"])):
            return state
        with self._or_afresh():
            if stored["identity"] != self._identity:
                raise HivemixError("the data or the options have changed since the checkpoint.")
            files = _having("stored", stored["relations"])
            records = {name: self._folder.read_records(file) for name, file in files.items()}
        if not self.note["epoch"]:
            return state
        if (names := work.reclaim(_having("place", stored["relations"]))) is None:
            self._start_afresh("the checkpoint's work tables or folders are gone.")
            return state
        packed = {tuple(place): name for name, place in self._packed.items()}
        names |= {n: packed[(*at,)] for n, at in _having("packed", stored["relations"]).items()}
        for name, file in files.items():
            names[name] = work.engine.put(records[name])
            self._written[names[name]] = file
        state = State.from_json(stored["state"])
        work.replace(state.relations, names)
        state.relations = work.relations
        _say(f"going on from the checkpoint of epoch {len(state.history)}.")
        return state

    def save(self, work: Workspace, state: State) -> None:
        """Unless the work since the last save was too little to be worth it."""
        if not self._folder:
            return
        names = {name for some in work.lasting().values() for name in some}
        places = {name: work.lasting_place(name) for name in names - self._packed.keys()}
        fresh = [name for name, place in places.items() if not (place or name in self._written)]
        if not self._is_due(sum(map(work.engine.seconds_to_collect, fresh))):
            return
        with self._saving() as folder:
            for name in fresh:
                self._written[name] = folder.write_records(work.engine.collect(name))
            relations: dict[str, Any] = {n: {"packed": at} for n, at in self._packed.items()}
            for name, place in places.items():
                relations[name] = {"place": place} if place else {"stored": self._written[name]}
            epoch = {"identity": self._identity, "state": state.to_json(), "relations": relations}
            with interrupts.held():
                self._note(epoch=epoch)
                work.pin([name for name, place in places.items() if place])

    def give_up(self, work: Workspace) -> None:
        """The note goes first, so that it never names what has been dropped."""
        if self._folder and self.note["epoch"]:
            with self._saving():
                self._note(epoch=None)
        work.pin([])

    def member(self) -> list[Record] | None:
        """What `save_member` was given for this job."""
        if self._folder and (stored := self.note["members"].get(self._identity)):
            with self._or_afresh():
                records = self._folder.read_records(stored)
                _say("taking a finished model of the blend from the checkpoint.")
                return records
        return None

    def save_member(self, work: Workspace, records: list[Record]) -> None:
        """Keep a finished model of a blend, in place of its last epoch."""
        if self._folder:
            with self._saving() as folder:
                member = {self._identity: folder.write_records(records)}
                self._note(epoch=None, members=self.note["members"] | member)
        work.pin([])

    def _is_due(self, seconds: float) -> bool:
        return time.monotonic() - self._since >= WORK_PER_SAVE * (seconds + self._noting_seconds)

    def _note(self, **changes: Any) -> None:
        assert self._folder
        began = time.monotonic()
        self._folder.write_note("progress", self.note | changes)
        self.note |= changes
        files = _having("stored", (self.note["epoch"] or {}).get("relations", {})).values()
        self._folder.remove_records(but=[*files, *self.note["members"].values()])
        self._since = time.monotonic()
        self._noting_seconds = self._since - began

    @contextmanager
    def _saving(self) -> Iterator[Folder]:
        """A full disk costs the run its checkpoints, and no more."""
        assert self._folder
        try:
            yield self._folder
        except (OSError, HivemixError) as error:
            if not isinstance(error.__cause__ or error, OSError):
                raise
            _say(f"going on with no more checkpoints: {error}")
            with suppress(OSError, HivemixError):
                self._note()
            self._folder = None

    @contextmanager
    def _or_afresh(self) -> Iterator[None]:
        try:
            yield
        except LaterFormatError:
            raise
        except HivemixError as error:
            self._start_afresh(str(error))

    def _start_afresh(self, reason: str) -> None:
        _say(f"starting afresh, because {reason}")
        self.note["epoch"] = None


@contextmanager
def checkpoint_for(engine: Engine, claim: Claim | None) -> Iterator[Checkpoint]:
    """The checkpoint for the claim's `out`. It lasts until the block ends well."""
    if not (claim and (folder := _held(claim))):
        yield Checkpoint()
        return
    spent = False
    try:
        checkpoint = Checkpoint(folder)
        claim = claim._replace(runs=(claim_in(folder.path) or claim).runs)
        with suppress(HivemixError):  # a full disk is reported if a save is ever due
            folder.write_note("claim", claim._asdict() | {"runs": [*claim.runs, engine.run_id]})
        try:
            yield checkpoint
            spent = True
        finally:
            if not (spent := spent or not any(checkpoint.note.values())):
                _say("the same command will go on from a checkpoint. `hivemix clean` removes it.")
            elif claim.runs:
                with suppress(HivemixError, OSError):
                    remove_runs(engine, claim)
    finally:
        folder.close(remove=spent)


def _held(claim: Claim) -> Folder | None:
    try:
        if not (folder := Folder.claim(Folder.path_for(claim.engine, claim.out))):
            _say(f"another run is training {claim.out}, so this one has no checkpoint.")
        return folder
    except (OSError, RuntimeError) as error:  # a container's user may have no home
        _say(f"this run has no checkpoint: {error}. Set HIVEMIX_CHECKPOINTS to a folder.")
        return None


def _having(key: str, relations: dict[str, Any]) -> dict[str, Any]:
    return {name: how[key] for name, how in relations.items() if key in how}


def _identity(work: Workspace, state: State) -> str:
    """Options at their defaults are left out, so that a new option changes no old identity."""
    defaults = {field.name: field.default for field in fields(Options)}
    given = {k: v for k, v in asdict(state.options).items() if v != defaults[k]}
    reading = {name: state.reading.get(name) for name in ("recipe", "target", "fixed", "ignore")}
    labels = state.labels and state.labels.names
    facts = [given, reading, labels, state.packed.shards, state.packed.owners, work.checksums]
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()


def _say(message: str) -> None:
    warnings.warn(message, stacklevel=1)
