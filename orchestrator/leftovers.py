"""What runs that died have left behind: checkpoints, work tables, work folders and half files."""

import functools
import os
import shutil
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple

from hivemix_core.errors import HivemixError
from hivemix_core.formats.files import is_urls
from hivemix_core.runs import Run, run_of
from orchestrator import checkpoint_folder
from orchestrator.checkpoint_folder import Folder, read_note
from orchestrator.engines.base import Engine, WorkPlace

_SET_ASIDE = "_old"  # ends the name of a user's table or folder while it is being replaced


class Claim(NamedTuple):
    """What is noted beside a checkpoint: where its model goes, and who has worked on that."""

    engine: str
    out: str
    database: list[str]  # of a table
    folder: str | None  # of a file, as a path or a URL
    runs: list[str]


def claim_in(path: Path) -> Claim | None:
    with suppress(HivemixError):
        return (note := read_note(path, "claim")) and Claim(**note)
    return None


def clean(
    engine: Engine, near: Claim, older_than: float | None, dry_run: bool
) -> Iterator[dict[str, Any]]:
    """Remove the work of dead runs; or of any that is not seen to run and is so many days old.

    Yields each `place` that is found, and why it is `kept` if it is.
    """
    needed, claims = set[str](), [near]
    with ExitStack() as held:
        for path in checkpoint_folder.folders():
            claim = claim_in(path) or near._replace(out=str(path))
            if claim.engine != engine.site:
                continue
            folder = Folder.claim(path)
            recent = time.time() - path.stat().st_mtime < 86_400 * (older_than or 0)
            reason = "running" if not folder else "too recent" if recent else None
            if folder:
                held.callback(folder.close, remove=not (reason or dry_run))
            needed |= set(claim.runs if reason else ())
            claims.append(claim)
            yield {"place": f"the checkpoint for {claim.out}", "kept": reason}
        for run, each in _found(engine, claims):
            reason = _reason_to_keep(each, run, needed, older_than)
            try:
                if not (reason or dry_run):
                    each.remove()
            except (HivemixError, OSError) as error:
                reason = f"it cannot be removed: {error}"
            yield {"place": each.place, "kept": reason}


def remove_runs(engine: Engine, claim: Claim) -> None:
    """Those that held a checkpoint before us. That we hold it shows that they are over."""
    processes = {Run(each).process for each in claim.runs}
    for run, each in _found(engine, [claim]):
        theirs = run.id in claim.runs or (run.process in processes and run.status == "dead")
        if theirs and not each.place.endswith(_SET_ASIDE):
            each.remove()


def _reason_to_keep(each: WorkPlace, run: Run, needed: set[str], days: float | None) -> str | None:
    if run.status == "running":
        return "running"
    if run.id in needed:
        return "part of a checkpoint"
    if each.place.endswith(_SET_ASIDE):
        return "your own data, which was set aside to be replaced"
    if days is None:
        return "from another machine; give --older-than" if run.status == "unknown" else None
    return "too recent" if run.days_old < days else None


def _found(engine: Engine, claims: Sequence[Claim]) -> Iterator[tuple[Run, WorkPlace]]:
    databases = {tuple(claim.database) for claim in claims}
    folders = {claim.folder for claim in claims if claim.folder}
    urls = sorted(filter(is_urls, folders))
    found = {
        each.place.removeprefix("file://"): each for each in engine.work_places(databases, urls)
    }
    for folder in {tempfile.gettempdir(), *folders} - set(urls):
        for path in Path(folder).glob("*hivemix_*"):
            with suppress(OSError):
                if path.lstat().st_uid == os.getuid():
                    found[str(path)] = WorkPlace(
                        str(path), path.name, functools.partial(_remove, path)
                    )
    return ((run, each) for _, each in sorted(found.items()) if (run := run_of(each.name)))


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
