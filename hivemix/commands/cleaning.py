"""`hivemix clean`."""

from pathlib import Path
from typing import Annotated

import typer

from hivemix.commands.options import Json, also_taking, an_engine
from hivemix.commands.running import opened_engine, show


@also_taking(an_engine)
def clean(
    context: typer.Context,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List, and remove nothing.")] = False,
    older_than: Annotated[
        float | None,
        typer.Option(metavar="DAYS", min=0, help="Only what is so old, but from any machine."),
    ] = None,
    within: Annotated[
        str | None,
        typer.Option("--in", metavar="PLACE", help="Also look in this database, folder or URL."),
    ] = None,
    as_json: Json = False,
) -> None:
    """List and remove the checkpoints, work tables and work files of runs that have died."""
    from hivemix.places import located
    from hivemix.terminal import printable
    from orchestrator import leftovers
    from orchestrator.sql.names import Name

    with opened_engine(context) as on:
        place = located(within or str(Path.cwd()), on)
        database, folder = (list(place.parts), None) if isinstance(place, Name) else ([], place)
        near = leftovers.Claim(on.site, "", database, folder, [])
        found = list(leftovers.clean(on, near, older_than, dry_run))
    removed = "Would remove" if dry_run else "Removed"
    lines = [
        f"Kept {printable(each['place'])} ({each['kept']})."
        if each["kept"]
        else f"{removed} {printable(each['place'])}."
        for each in found
    ]
    show(as_json, {"found": found}, lines or ["No run has left anything behind."])
