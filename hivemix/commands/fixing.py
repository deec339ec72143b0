"""The options that hold a column at one value."""

from typing import Annotated

from hivemix.commands.options import option
from hivemix.fixing import Fixes
from hivemix_core.errors import HivemixError

Fix = Annotated[
    list[str] | None,
    option("Scoring", "COL=VALUE", "Score as if a column held this value. May be repeated."),
]
NoFix = Annotated[
    bool, option("Scoring", None, "Use the real columns, not those of train --fix.", "--no-fix")
]


def fix_in(fix: list[str] | None, no_fix: bool) -> Fixes:
    """The two options as the Python API's one."""
    if fix and no_fix:
        raise HivemixError("give either --fix or --no-fix.")
    return False if no_fix else fix
