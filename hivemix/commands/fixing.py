"""The options that hold a column at one value."""

from typing import Annotated

from hivemix.commands.options import option

Fix = Annotated[
    list[str] | None,
    option("Scoring", "COL=VALUE", "Score as if a column held this value. May be repeated."),
]
NoFix = Annotated[
    bool, option("Scoring", None, "Use the real columns, not those of train --fix.", "--no-fix")
]
