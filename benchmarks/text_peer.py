"""Fit scikit-learn's TfidfVectorizer and Ridge to listings, and store them.

    python -m benchmarks.text_peer TRAIN.tsv OUT.pickle

The other peers take their features from here too.
"""

import pickle
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

TEXTS = ["name", "item_description"]
CATEGORIES = ["item_condition_id", "category_name", "brand_name", "shipping"]


def read(path: Any) -> tuple[Any, Any]:
    """The listings, and log(1 + price)."""
    listings = pd.read_csv(path, sep="\t", engine="pyarrow").fillna("")
    return listings, np.log1p(listings["price"].to_numpy(np.float32))


def vectoriser() -> Any:
    """The study's features. The columns are worked on side by side."""
    words = {"ngram_range": (1, 2), "max_features": 100_000, "token_pattern": r"\w+"}
    parts: list[Any] = [(name, TfidfVectorizer(**words, dtype=np.float32), name) for name in TEXTS]
    parts.append(("codes", OneHotEncoder(handle_unknown="ignore", dtype=np.float32), CATEGORIES))
    return ColumnTransformer(parts, sparse_threshold=1, n_jobs=-1)


def ridge() -> Any:
    """From a sweep. A tenth of this tolerance takes twice as long, and is still behind ours."""
    return make_pipeline(vectoriser(), Ridge(alpha=6, solver="sparse_cg", tol=1e-2))


def rmsle(stored: Path, test: Path) -> float:
    listings, logs = read(test)
    return float(
        np.sqrt(np.mean((pickle.loads(stored.read_bytes()).predict(listings) - logs) ** 2))
    )


if __name__ == "__main__":
    train, out = sys.argv[1:]
    Path(out).write_bytes(pickle.dumps(ridge().fit(*read(train))))
