"""Generate second-hand listings shaped like Mercari's: a name, a description and categories.

    python examples/listings.py FOLDER --rows 100000

writes FOLDER/train.tsv, and FOLDER/test.tsv with an eighth as many rows. The words are made up.
The log of the price is planted: a sum over words, phrases and categories, plus interactions that
no linear model can learn, plus noise of 0.35.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

_ROWS_AT_ONCE = 100_000
_WORDS, _CATEGORIES, _BRANDS = 150_000, 1_200, 4_800
_TOPIC_WORDS, _FOLLOWERS, _TRAITS = 200, 4, 6
_SYLLABLES = [start + vowel for start in "bdfghklmnprstvwz" for vowel in "aeiou"]


def _popular(random: np.random.Generator, count: int, size: int, decay: float = 1.1) -> Any:
    """Ids from 0, with chances that fall like (id + 3) ** -decay."""
    chances = np.cumsum((np.arange(count) + 3.0) ** -decay)
    return np.searchsorted(chances, random.uniform(0, chances[-1], size))


def _spelling(word: int) -> str:
    rest, last = divmod(word, len(_SYLLABLES))
    return (_spelling(rest - 1) if rest else "") + _SYLLABLES[last]


class Bazaar:
    """A language, and what each of its words, phrases, brands and categories is worth."""

    def __init__(self, seed: int) -> None:
        random = np.random.default_rng(seed)
        self.spellings = pa.array([_spelling(word + 20) for word in range(_WORDS)])
        self.topics = _popular(random, _WORDS, _CATEGORIES * _TOPIC_WORDS, 0.8)
        self.followers = _popular(random, _WORDS, _WORDS * _FOLLOWERS)
        telling = np.minimum(np.arange(_WORDS) / 100, 1)  # the commonest words say little
        self.word_worth = random.laplace(0, 0.1, _WORDS) * telling
        self.phrase_worth = random.laplace(0, 0.04, _WORDS * _FOLLOWERS)
        self.word_traits = random.normal(0, 1, (_WORDS, _TRAITS)) * telling[:, None]
        self.categories = random.normal(0, 1, (_CATEGORIES, 1 + _TRAITS))
        self.brands = random.normal(0, 1, (_BRANDS, 1 + _TRAITS))
        self.brands[0] = 0  # stands for none

    def listings(self, first: int, rows: int, random: np.random.Generator) -> pa.Table:
        category = _popular(random, _CATEGORIES, rows)
        brand = _popular(random, _BRANDS, rows) * (random.random(rows) < 0.57)
        condition, shipping = 1 + _popular(random, 5, rows, 2), random.integers(2, size=rows)
        name, name_worth, traits = self.text(category, random.integers(2, 8, rows), 0.6, random)
        lengths = random.lognormal(2.8, 0.95, rows).clip(1, 200).astype(int)
        description, worth, _ = self.text(category, lengths, 0.2, random)

        of_category, of_brand = self.categories[category], self.brands[brand]
        log_price = 3.1 + 0.3 * of_category[:, 0] + 0.25 * of_brand[:, 0] - 0.25 * shipping
        log_price += name_worth + 0.45 * np.tanh(1.5 * worth / lengths**0.25)
        log_price -= 0.05 * (condition - 1) * (1 + of_brand[:, 0].clip(0))
        log_price += 0.06 * np.sum(of_category[:, 1:] * (of_brand[:, 1:] + traits), axis=1)
        price = np.expm1(log_price + random.normal(0, 0.35, rows)).round().clip(1)
        columns = {
            "train_id": first + np.arange(rows),
            "name": pc.utf8_title(name),
            "item_condition_id": condition,
            "category_name": pc.utf8_title(self.spellings.take(1000 + category)),
            "brand_name": pc.utf8_upper(self.spellings.take(pa.array(brand, mask=brand == 0))),
            "price": price,
            "shipping": shipping,
            "item_description": pc.utf8_capitalize(description),
        }
        return pa.table(columns)

    def text(
        self, category: Any, lengths: Any, on_topic: float, random: np.random.Generator
    ) -> tuple[pa.Array, Any, Any]:
        """Each row's text, its worth and its traits."""
        starts, count = np.concatenate([[0], np.cumsum(lengths)]), lengths.sum()
        topic = np.repeat(category, lengths) * _TOPIC_WORDS + _popular(random, _TOPIC_WORDS, count)
        general = _popular(random, _WORDS, count)
        words = np.where(random.random(count) < on_topic, self.topics[topic], general)
        follows = (random.random(count) < 0.8) & (np.arange(count) % 3 > 0)
        follows[starts[:-1]] = False
        worth = np.zeros(count)
        for place in (1, 2):  # in a run of three words
            at = np.flatnonzero(follows & (np.arange(count) % 3 == place))
            phrases = words[at - 1] * _FOLLOWERS + _popular(random, _FOLLOWERS, len(at), 3)
            words[at], worth[at] = self.followers[phrases], self.phrase_worth[phrases]
        text = pa.LargeListArray.from_arrays(starts, self.spellings.take(words))
        worth = np.add.reduceat(worth + self.word_worth[words], starts[:-1])
        traits = np.add.reduceat(self.word_traits[words], starts[:-1]) / np.sqrt(lengths)[:, None]
        return pc.binary_join(text, " "), worth, traits


def write_listings(folder: Path, rows: int, seed: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    bazaar, random = Bazaar(seed), np.random.default_rng([seed, 1])
    plain = {"delimiter": "\t", "quoting_style": "none"}
    for name, count in (("train", rows), ("test", rows // 8)):
        with (folder / f"{name}.tsv").open("wb") as out:
            for done in range(0, count, _ROWS_AT_ONCE):
                table = bazaar.listings(done, min(_ROWS_AT_ONCE, count - done), random)
                out.write(b"" if done else "\t".join(table.column_names).encode() + b"\n")
                options = pyarrow.csv.WriteOptions(include_header=False, **plain)
                pyarrow.csv.write_csv(table, out, options)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Generate listings and their prices.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    write_listings(given.folder, given.rows, given.seed)
