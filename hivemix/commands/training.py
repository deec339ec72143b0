"""`hivemix train`."""

from typing import Annotated

import typer

import hivemix
from hivemix.commands.options import (
    Clicks,
    Data,
    Impressions,
    Json,
    Label,
    Overwrite,
    Weight,
    also_taking,
    an_engine,
    option,
    reading,
    resources,
)
from hivemix.commands.running import options_of, show
from orchestrator.support import LEARNERS, METHODS, either

_SIZES = "Sizes, which by default suit the data"


@also_taking(reading, an_engine, resources)
def train(
    context: typer.Context,
    data: Data,
    out: Annotated[str, typer.Option(metavar="MODEL", help="The file or table to write.")],
    overwrite: Overwrite = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the HiveQL or Pig that a run would submit.")
    ] = False,
    as_json: Json = False,
    label: Label = None,
    task: Annotated[
        str | None,
        option("Outcome", "NAME", "binary, multilabel, multiclass or regression, where in doubt."),
    ] = None,
    log_target: Annotated[
        bool, option("Outcome", None, "Fit log(1 + label), as prices need.", "--log-target")
    ] = False,
    weight: Weight = None,
    clicks: Clicks = None,
    impressions: Impressions = None,
    ignore: Annotated[list[str] | None, option("Columns", "COLS", "Not features.")] = None,
    categorical: Annotated[list[str] | None, option("Columns", "COLS", "Only categories.")] = None,
    numeric: Annotated[list[str] | None, option("Columns", "COLS", "Only quantities.")] = None,
    text: Annotated[list[str] | None, option("Text", "COLS", "Read as words.")] = None,
    weighting: Annotated[
        str | None, option("Text", "NAMES", "tfidf (default), binary, or both to blend them.")
    ] = None,
    max_words: Annotated[
        int | None, option("Text", "N", "Words and pairs kept for a column. Default: 100,000.")
    ] = None,
    cross: Annotated[
        list[str] | None, option("Columns", "A,B", "Add combinations of values. May be repeated.")
    ] = None,
    day_first: Annotated[
        bool | None,
        option("Columns", None, "For dates like 01/02/2024.", "--day-first/--month-first"),
    ] = None,
    fix: Annotated[
        list[str] | None,
        option(
            "Columns", "COL=VALUE", "Learn from the column, but score as if it held this value."
        ),
    ] = None,
    min_count: Annotated[
        int | None, option("Columns", "N", "Drop features that occur fewer times.")
    ] = None,
    start: Annotated[
        str | None, option("Learning", "MODEL", "Go on from this model, and keep what it knows.")
    ] = None,
    validation: Annotated[
        list[str] | None, option("Learning", "DATA", "Rows that choose l2 and the best epoch.")
    ] = None,
    validation_where: Annotated[
        str | None, option("Learning", "SQL", "Which of those rows, or of DATA's, like 'day = 7'.")
    ] = None,
    sample_negatives: Annotated[
        float | None, option("Learning", "SHARE", "Learn from this share of them.")
    ] = None,
    method: Annotated[str, option("Learning", "NAME", f"{either(METHODS)}.")] = "lbfgs",
    learner: Annotated[
        str | None,
        option(
            "Learning",
            "NAMES",
            f"{either(LEARNERS)}. Several are blended. Default: logistic, or for numbers ridge.",
        ),
    ] = None,
    mix: Annotated[
        str | None,
        option("Learning", "RULE", f"{either(METHODS['bagging'].mixes)}. Default: avg."),
    ] = None,
    bags: Annotated[
        int | None, option("Learning", "N", "Bagging's samples from each shard.")
    ] = None,
    epochs: Annotated[
        int | None, option("Learning", "N", "Passes over the data. Default: until converged.")
    ] = None,
    l2: Annotated[
        float | None, option("Learning", "X", "The penalty, LIBLINEAR's 1/C. Default: chosen.")
    ] = None,
    l1: Annotated[
        float | None, option("Learning", "X", "A penalty that leaves most weights at zero.")
    ] = None,
    learning_rate: Annotated[
        float | None,
        option("Learning", "X", "The step size of SGD or Adam. Default: chosen."),
    ] = None,
    seed: Annotated[int, option("Learning", "N", "For dealing, shuffling and holding out.")] = 0,
    seeds: Annotated[
        int | None, option("Learning", "N", "Average so many of an fm or a net.")
    ] = None,
    rank: Annotated[int | None, option(_SIZES, "N", "fm: the factors of a feature.")] = None,
    layers: Annotated[str | None, option(_SIZES, "N,N", "Nets: the hidden layers.")] = None,
    embedding: Annotated[int | None, option(_SIZES, "N", "cnn, gru: numbers for a word.")] = None,
    filters: Annotated[int | None, option(_SIZES, "N", "cnn: for each text column.")] = None,
    filter_width: Annotated[int | None, option(_SIZES, "N", "cnn: in words.")] = None,
    units: Annotated[str | None, option(_SIZES, "N,N", "gru: for each text column.")] = None,
    batch_size: Annotated[int | None, option(_SIZES, "N", "Nets: rows in a step.")] = None,
    dropout: Annotated[float | None, option(_SIZES, "SHARE", "Nets: what a step drops.")] = None,
    oof: Annotated[
        str | None, option("Folds", "FILE", "Also write out-of-fold predictions, to stack.")
    ] = None,
    folds: Annotated[int | None, option("Folds", "N", "For --oof and blends. Default: 5.")] = None,
    group: Annotated[
        str | None, option("Folds", "COL", "Rows that share its value are held out together.")
    ] = None,
    id: Annotated[
        str | None, option("Folds", "COL", "Names the rows in --oof. Default: their numbers.")
    ] = None,
    owners: Annotated[int | None, option(_SIZES, "N", "Parts of the model.")] = None,
) -> None:
    """Train a model, and say how good it is on rows that it had not seen."""
    from hivemix.summaries import epoch_lines, training_lines

    options = options_of(context)
    for role in ("ignore", "categorical", "numeric", "text"):
        options[role] = ",".join(options[role] or ())
    options["cross"] = [names.split(",") for names in cross or ()]
    options["validation"] = list(validation or ()) or None
    options["progress"] |= options["engine"] != "local"  # a long job's log should show its epochs
    model = hivemix.train(data, **options)
    if dry_run:
        show(as_json, {"script": model}, [str(model)])
    else:
        wrote = f"Wrote {out} and {oof}." if oof else f"Wrote {out}."
        lines = [wrote, *epoch_lines(model), *training_lines(model.summary)]
        show(as_json, model.summary, lines)
