"""What `stack` prints for people."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rich.cells import cell_len

from hivemix.terminal import printable

_METRICS = {"logloss": "log loss", "rmse": "RMSE"}


def score_lines(summary: dict[str, Any]) -> Iterator[str]:
    counts = {"row": summary["rows"], "label": summary["labels"], "model": len(summary["models"])}
    counts |= {name: summary[f"{name}s"] for name in ("group", "fold", "seed")}
    said = (f"{n:,} {name}{'s' * (n != 1)}" for name, n in counts.items() if n)
    yield f"{summary['task'].capitalize()}: {', '.join(said)}."
    models = {"(a constant)": summary["constant"]} | summary["models"]
    width = max(cell_len(printable(name)) for name in models) + 2
    for heading, scores in (("Model", models), ("Stacker", summary["stackers"])):
        yield ""
        yield f"{heading:<{width}}Cross-validated {_METRICS[summary['metric']]}"
        for name, score in zip(map(printable, scores), scores.values(), strict=True):
            yield f"{name}{' ' * (width - cell_len(name))}{score:#.5g}"
    yield ""
    if len(summary["stackers"]) > 1:
        members = summary["members"]
        yield f"Chose {'the mean of ' * (len(members) > 1)}{', '.join(members)}."
    if "weights" in summary:
        shares = (f"{printable(name)} {share:.3f}" for name, share in summary["weights"].items())
        yield f"Weights: {', '.join(shares)}."
    if left_out := summary["left_out"]:
        yield f"Left out {', '.join(left_out)}: {next(iter(left_out.values()))}"


def written_lines(test: dict[str, Any], out: str) -> Iterator[str]:
    for name, file in test["files"].items():
        if name not in Path(file).name:  # so the pairing is worth a look
            yield printable(f"Took {file} for the model {name}.")
    yield printable(f"Wrote {test['rows']:,} rows to {out}.")
