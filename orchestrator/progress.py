"""How a job says what it is doing."""

from typing import Any


class Progress:
    """Says nothing. A display overrides these methods, which any thread may call."""

    def begin(self, activity: str, total: int | None = None) -> None:
        """A new activity, of `total` units if that is known."""

    def advance(self, units: int, note: str = "") -> None:
        """More units of the present activity are done."""

    def epoch_done(self, epoch: int, **entry: Any) -> None:
        names = {"logloss": "log loss", "loss": "loss", "validation_loss": "on validation"}
        names |= {"rmse": "RMSE", "rmsle": "RMSLE"}
        names |= dict.fromkeys(("validation_rmse", "validation_rmsle"), "on validation")
        losses = (f"{said} {entry[name]:.5f}" for name, said in names.items() if name in entry)
        self.advance(1, ", ".join([f"epoch {epoch}", *losses]))
