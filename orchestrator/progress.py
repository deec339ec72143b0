"""How a job says what it is doing."""


class Progress:
    """Says nothing. A display overrides these methods, which any thread may call."""

    def begin(self, activity: str, total: int | None = None) -> None:
        """A new activity, of `total` units if that is known."""

    def advance(self, units: int, note: str = "") -> None:
        """More units of the present activity are done."""

    def epoch_done(self, epoch: int, logloss: float, **more: object) -> None:
        self.advance(1, f"epoch {epoch}, log loss {logloss:.5f}")
