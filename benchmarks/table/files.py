"""The generated files of one size, made when a line first needs them."""

import sys
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.commands import run

SMALL = 1000
# For each shape, the rows of its large files, and its label.
_SHAPES = {
    "clicks": (4_000_000, "click"),
    "criteo": (1_000_000, "c1"),
    "reals": (1_000_000, "label"),
    "classes": (1_000_000, "label"),
    "listings": (1_000_000, "price"),
    "wide": (50_000, "label"),
    "documents": (50_000, "label"),
    "predictions": (1_000_000, "y0"),
}


@dataclass(frozen=True)
class Files:
    folder: Path
    seed: int
    scale: float  # of the large files' rows; 0 for small files

    def rows(self, shape: str) -> int:
        return round(self.scale * _SHAPES[shape][0]) or SMALL

    def fewer(self, times: int) -> "Files":
        return replace(self, scale=self.scale / times)

    def label(self, shape: str) -> str:
        return _SHAPES[shape][1]

    def train(self, shape: str, suffix: str) -> Path:
        path = self._home(shape) / f"train.{suffix}"
        if not path.exists():
            sizes = self.rows(shape), self.seed
            run(sys.executable, "-m", "benchmarks.shapes", shape, *sizes, path.parent, suffix)
            run("sync")  # or the next command would share the disk with the write-back
        return path

    def test(self, shape: str, suffix: str) -> Path:
        return self.train(shape, suffix).with_name(f"test.{suffix}")

    def predictions(self) -> list[Path]:
        """The labels, and then five models' predictions of them."""
        if not (home := self._home("predictions")).exists():
            sizes = self.rows("predictions"), 1, 5
            run(sys.executable, "-m", "benchmarks.stacking_sets", "generated", *sizes, home)
        return sorted(home.glob("train.*"))

    def out(self, name: str) -> Path:
        return self.folder / name

    def _home(self, shape: str) -> Path:
        return self.folder / f"{shape}-{self.rows(shape)}-{self.seed}"
