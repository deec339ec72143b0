"""The commands that prepare and check a cluster's workers."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from hivemix.commands.options import Json, also_taking, an_engine
from hivemix.commands.running import opened_engine, show


@also_taking(an_engine)
def doctor(context: typer.Context, as_json: Json = False) -> None:
    """Run a tiny job on an engine, and name what is wrong and the remedy."""
    from orchestrator.doctor import examine

    findings = {}
    with opened_engine(context) as opened:
        for subject, finding in examine(opened):
            findings[subject] = finding
            if not as_json:
                print(f"{subject:8} {finding}", flush=True)
    show(as_json, findings, ["The engine works."])


def pack_env(
    out: Annotated[Path, typer.Option(metavar="FILE", help="The .tar.gz to write.")],
    as_json: Json = False,
) -> None:
    """Pack Python, hivemix and its compiled kernels, for workers that have none of them."""
    from hivemix.progress_bars import progress_display
    from orchestrator.environment import pack_environment

    with progress_display(sys.stderr.isatty()) as bars:
        facts = pack_environment(out.expanduser(), bars)
    show(as_json, facts, [f"Wrote {out}. Ship it with --conf hivemix.environment={out}"])
