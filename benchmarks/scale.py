"""Training on `local` as the log grows, up to the size of KDD Cup 2012 track 2."""

import json
from collections.abc import Iterator

from benchmarks.commands import HIVEMIX, VW, Cost, evaluate, median, run
from benchmarks.speed import FTRL, Logs, Row, vw_log_loss

HEADER = (
    *("Work", "Rows", "Features", "Epochs", "Seconds", "Microseconds a row"),
    *("Peak GB, without mapped files", "Test log loss"),
)


def as_rows_grow(logs: Logs, rows: int, seed: int, repeats: int) -> Iterator[Row]:
    for work, scale, count in (
        ("small", rows, rows),
        ("ten times the rows", 10 * rows, 10 * rows),
        ("ten times the rows, from the small one's ids", rows, 10 * rows),
    ):
        logs.make(count, seed, scale=scale)
        yield _ours(work, logs, repeats)


def at_full_size(logs: Logs, rows: int, seed: int) -> Iterator[Row]:
    train, test = logs.make(rows, seed)
    yield _ours("full size", logs, 1)
    model, cache, out = (logs.folder / name for name in ("model.vw", "cache.vw", "out.txt"))
    bits = max(min(rows.bit_length() - 1, 28), 18)  # about two slots for each feature
    learner = [*FTRL[2:], "-b", bits, "--passes", 2, "--holdout_off", "--cache_file", cache]
    cost = run(*VW, "-d", train, *learner, "-f", model, watch=True)
    cache.unlink()
    run(*VW, "-d", test, "-t", "-i", model, "-p", out)
    yield _row("full size, VW", rows, f"2^{bits} slots", 2, cost, vw_log_loss(out, test))


def _ours(work: str, logs: Logs, repeats: int) -> Row:
    train, test, model = (logs.folder / name for name in ("train.vw", "test.vw", "model.parquet"))
    command = (*HIVEMIX, "train", train, "--l2", 20, "--out", model, "--json")
    cost = median([run(*command, watch=True) for _ in range(repeats)])
    facts, loss = json.loads(cost.output), evaluate(model, test)["logloss"]
    epochs = f"{facts['epochs']}{'' if facts['converged'] else ', not converged'}"
    return _row(work, facts["rows"], f"{facts['features']:,}", epochs, cost, loss)


def _row(work: str, rows: int, features: str, epochs: object, cost: Cost, loss: float) -> Row:
    times = f"{cost.wall:.1f}", f"{cost.wall / rows * 1e6:.2f}"
    return work, f"{rows:,}", features, epochs, *times, f"{cost.own_bytes / 1e9:.2f}", f"{loss:.5f}"
