"""The Mercari study's tables, repeated on a sample of its data. It needs torch."""

import argparse
import functools
import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import hivemix
from benchmarks.commands import print_table

# The study's RMSLE on all 1.4M rows: of one model, and of the mean of 8 seeds.
_STUDY = {
    "ridge": (0.4364, 0.4364),
    "fm": (0.4219, 0.4201),
    "mlp": (0.4166, 0.3899),
    "cnn": (0.4151, 0.3938),
    "gru": (0.4152, 0.3991),
}
_STUDY_BLENDS = {",".join(_STUDY): "0.3777"}
_OF_PAIRS = ("ridge", "fm", "mlp")  # the others read words in order, and weigh none
_COLUMNS: dict[str, Any] = {"log_target": True, "text": "name,item_description"}


class Score(NamedTuple):
    rmsle: float
    seconds: float


class Sample:
    def __init__(self, data: Path) -> None:
        self._folder = data / "mercari"
        self.peers = json.loads((data / "scores.json").read_text())["sets"]["mercari"]
        self.score = functools.cache(self._score)

    def _score(self, learner: str, **options: Any) -> Score:
        start, train = time.perf_counter(), self._folder / "train.tsv.gz"
        model = hivemix.train(
            train, "price", ignore="train_id", learner=learner, **_COLUMNS, **options
        )
        seconds = time.perf_counter() - start
        return Score(model.evaluate(self._folder / "test.tsv.gz")["rmsle"], seconds)

    def figures(self, score: Score) -> tuple[str, str, str]:
        gap = score.rmsle / self.peers["ridge_tuned"]["rmsle"] - 1
        return f"{score.rmsle:.4f}", f"{gap:+.1%}", f"{score.seconds:.1f}"


def learners(sample: Sample, names: list[str], seeds: int) -> Iterator[tuple[str, ...]]:
    for name in names:
        one = sample.score(name)
        mean = one if name == "ridge" else sample.score(name, seeds=seeds)
        study = " / ".join(f"{rmsle:.4f}" for rmsle in _STUDY[name])
        yield f"`{name}`", *sample.figures(one), *sample.figures(mean), study


def weightings(sample: Sample, names: list[str]) -> Iterator[tuple[str, ...]]:
    for name in names:
        others = (sample.score(name, weighting=each) for each in ("binary", "binary,tfidf"))
        yield f"`{name}`", *(f"{score.rmsle:.4f}" for score in (sample.score(name), *others))


def blends(sample: Sample, lists: list[list[str]]) -> Iterator[tuple[str, ...]]:
    for names in dict.fromkeys(",".join(each) for each in lists if len(each) > 1):
        yield f"`{names}`", *sample.figures(sample.score(names)), _STUDY_BLENDS.get(names, "")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.prices", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the public data sets' folder")
    parser.add_argument("--learners", nargs="+", choices=_STUDY, default=list(_STUDY))
    parser.add_argument("--seeds", type=int, default=8)
    options = parser.parse_args()
    sample, names, seeds = Sample(options.data), options.learners, options.seeds
    of_pairs = [name for name in names if name in _OF_PAIRS]
    constant, ridge = (sample.peers[name]["rmsle"] for name in ("constant", "ridge_tuned"))
    print(f"Test RMSLE. A constant has {constant:.4f}, and scikit-learn's tuned ridge {ridge:.4f}.")
    beside = "Against that ridge", "Seconds"
    header: tuple[str, ...] = (
        "Learner",
        "One model",
        *beside,
        f"{seeds} seeds",
        *beside,
        "The study, 1 / 8 seeds",
    )
    print_table("Each learner", header, learners(sample, names, seeds))
    header = "Learner", "tf-idf", "Binary", "Both, blended"
    print_table("Weightings", header, weightings(sample, of_pairs))
    header = "Learners", "Blend", *beside, "The study"
    print_table("Blends", header, blends(sample, [of_pairs, names]))


if __name__ == "__main__":
    main()
