"""Generate training and test rows of several shapes, each in the formats that suit it.

    python -m benchmarks.shapes SHAPE ROWS SEED FOLDER FORMAT [FORMAT ...]

writes FOLDER/train.FORMAT and FOLDER/test.FORMAT. A format is csv, tsv, parquet, vw or libsvm, and
text may add .gz or .zst. The same seed gives the same rows in every format. Tables hold raw values;
VW and LIBSVM text hold the features that a user would have made of them.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from examples.click_log import Market
from examples.listings import Bazaar

Random = np.random.Generator
_FEWEST_TEST_ROWS = 20_000  # or the losses of small models would be mostly noise


class Rows(NamedTuple):
    """The forms are made on demand. The table's first column is the label."""

    labels: Any
    table: Callable[[], pa.Table] | None = None
    vw: Callable[[], pa.Array] | None = None
    libsvm: Callable[[], pa.Array] | None = None


Shape = Callable[[int, Random], Rows]


def clicks(scale: int, seed: int) -> Shape:
    """Twelve id columns, like KDD Cup 2012 track 2."""
    market = Market(scale, seed)

    def rows(count: int, random: Random) -> Rows:
        log = market.impressions(count, random)
        ids = {name: log[name].to_numpy() for name in log.column_names[1:]}
        sizes = [8 * market.ads] * 6 + [market.queries, market.users] + [8] * 4
        return Rows(log[0].to_numpy(), lambda: log, lambda: _named(ids), lambda: _hot(ids, sizes))

    return rows


def criteo(scale: int, seed: int) -> Shape:
    """13 heavy-tailed counts and 26 hashed categories, with blanks, like Criteo's logs."""
    planted = np.random.default_rng(seed)
    sizes = [64] * 13 + [int(size) for size in np.geomspace(4, max(scale, 1000), 26)]
    weights = [np.cumsum(planted.normal(0, 0.05, size)) for size in sizes[:13]]
    weights += [planted.normal(0, 0.2, size) for size in sizes[13:]]
    blanks = planted.choice([0, 0, 0.05, 0.4], 39)
    digits = np.frombuffer(b"0123456789abcdef", "S1")
    spellings = [
        pa.array(digits[planted.integers(16, size=(size, 8))].view("S8")[:, 0], pa.string())
        for size in sizes[13:]
    ]

    def rows(count: int, random: Random) -> Rows:
        counts = [random.lognormal(0.3 * i, 1.5, count).astype(np.int64) for i in range(13)]
        codes = [1 + np.minimum(2 * np.log2(1 + each), 62).astype(np.int64) for each in counts]
        codes += [_popular(random, size, count) for size in sizes[13:]]
        codes = [each * (random.random(count) >= p) for each, p in zip(codes, blanks, strict=True)]
        margins = sum(w[each] - w[each].mean() for w, each in zip(weights, codes, strict=True))
        labels = _drawn(margins - 1.3, random)
        ids = {f"c{i}": each for i, each in enumerate(codes, 2)}

        def cells() -> Iterator[pa.Array]:
            yield from (pa.array(n, mask=c == 0) for n, c in zip(counts, codes[:13], strict=True))
            for words, each in zip(spellings, codes[13:], strict=True):
                yield words.take(pa.array(each, mask=each == 0))

        def named() -> pa.Array:
            values = [*codes[:13], *(each.fill_null("") for each in list(cells())[13:])]
            return _named(dict(zip(ids, values, strict=True)))

        names = ["c1", *ids]
        table = lambda: pa.table([labels, *cells()], names)  # noqa: E731
        return Rows(labels, table, named, lambda: _hot(ids, sizes))

    return rows


def wide(scale: int, seed: int) -> Shape:
    """A thousand binary features a row: one of 200 values in each of 1,000 columns."""
    weights = np.random.default_rng(seed).laplace(0, 0.04, (1000, 200))

    def rows(count: int, random: Random) -> Rows:
        codes = _popular(random, 200, 1000 * count).reshape(1000, count) - 1
        margins = np.take_along_axis(weights, codes, 1).sum(0)
        labels = _drawn(margins - margins.mean() - 1, random)
        ids = {f"f{i}": each for i, each in enumerate(codes)}
        table = lambda: pa.table({"label": labels, **ids})  # noqa: E731
        return Rows(labels, table, lambda: _named(ids), lambda: _hot(ids, [200] * 1000))

    return rows


def reals(scale: int, seed: int) -> Shape:
    """Fifty correlated decimals a row."""
    planted = np.random.default_rng(seed)
    mixing, weights = np.eye(50) + planted.normal(0, 0.15, (50, 50)), planted.normal(0, 0.2, 50)

    def rows(count: int, random: Random) -> Rows:
        values = (mixing @ random.normal(0, 0.7, (50, count))).round(4)
        labels = _drawn(weights @ values - 1, random)
        items = lambda: _joined((f"{i}:", each) for i, each in enumerate(values, 1))  # noqa: E731
        columns = {"label": labels} | {f"x{i}": each for i, each in enumerate(values, 1)}
        return Rows(labels, lambda: pa.table(columns), items, items)

    return rows


def listings(scale: int, seed: int) -> Shape:
    """Names, short descriptions and categories, with a price."""
    bazaar = Bazaar(seed)

    def rows(count: int, random: Random) -> Rows:
        table = bazaar.listings(0, count, random).drop_columns("train_id")
        others = [name for name in table.column_names if name != "price"]

        def spaces() -> pa.Array:
            texts = (pc.ascii_lower(table[name].cast(pa.string()).fill_null("")) for name in others)
            return _joined(zip(("|n ", "|k ", "|c ", "|b ", "|s ", "|d "), texts, strict=True))

        logs = np.log1p(table["price"].to_numpy()).round(4)
        return Rows(logs, lambda: table.select(["price", *others]), spaces)

    return rows


def documents(scale: int, seed: int) -> Shape:
    """Long text: about 700 words a row."""
    bazaar = Bazaar(seed)

    def rows(count: int, random: Random) -> Rows:
        lengths = random.lognormal(6.3, 0.7, count).astype(int) + 1
        text, worth, _ = bazaar.text(random.integers(20, size=count), lengths, 0.2, random)
        labels = _drawn(10 * (worth - worth.mean()) / np.sqrt(lengths), random)
        return Rows(labels, lambda: pa.table({"label": labels, "text": text}), lambda: text)

    return rows


def classes(scale: int, seed: int) -> Shape:
    """One of ten classes, counted from 1, from twenty categories."""
    sizes = [int(size) for size in np.geomspace(4, max(scale // 20, 100), 20)]
    weights = [np.random.default_rng([seed, size]).normal(0, 0.4, (size, 10)) for size in sizes]

    def rows(count: int, random: Random) -> Rows:
        ids = {f"f{i}": _popular(random, size, count) for i, size in enumerate(sizes)}
        scores = sum(w[each] for w, each in zip(weights, ids.values(), strict=True))
        labels = 1 + np.argmax(scores + random.gumbel(size=(count, 10)), axis=1)
        table = lambda: pa.table({"label": labels, **ids})  # noqa: E731
        return Rows(labels, table, lambda: _named(ids), lambda: _hot(ids, sizes))

    return rows


# With the rows that are made at once.
SHAPES = {
    clicks: 500_000,
    criteo: 200_000,
    wide: 10_000,
    reals: 100_000,
    listings: 100_000,
    documents: 5_000,
    classes: 200_000,
}


def _popular(random: Random, size: int, count: int) -> Any:
    """From 1 to below `size`, with chances that fall like 1 / id."""
    return (size ** random.random(count)).astype(np.int64).clip(1, size - 1)


def _drawn(margins: Any, random: Random) -> Any:
    return (random.logistic(size=len(margins)) < margins).astype(np.int8)


def _text(values: Any) -> pa.Array:
    return pc.cast(pa.array(values) if isinstance(values, np.ndarray) else values, pa.string())


def _joined(items: Any, after: str = "") -> pa.Array:
    words = (pc.binary_join_element_wise(name, _text(each), after, "") for name, each in items)
    return pc.binary_join_element_wise(*words, " ")


def _named(ids: dict[str, Any]) -> pa.Array:
    return _joined((f"{name}#", each) for name, each in ids.items())


def _hot(ids: dict[str, Any], sizes: list[int]) -> pa.Array:
    firsts = 1 + np.cumsum([0, *sizes[:-1]])
    return _joined((("", a + b) for a, b in zip(firsts, ids.values(), strict=True)), ":1")


def _as_table(rows: Rows, format: str) -> pa.Table:
    if format not in ("vw", "libsvm"):
        return rows.table()  # type: ignore[misc]
    binary = rows.labels.dtype == np.int8
    labels, items = _text(2 * rows.labels - 1 if binary else rows.labels), getattr(rows, format)()
    bar = " | " if format == "vw" and not items[0].as_py().startswith("|") else " "
    return pa.table({"line": pc.binary_join_element_wise(labels, _text(items), bar)})


def _writer(path: Path, format: str, schema: pa.Schema, files: ExitStack) -> Any:
    if format == "parquet":
        return files.enter_context(pq.ParquetWriter(path, schema))
    out = files.enter_context(pa.output_stream(path, buffer_size=1 << 20))
    separator = "," if format == "csv" else "\t"
    if len(schema) > 1 and schema.names[0] != "c1":
        out.write(f"{separator.join(schema.names)}\n".encode())
    options = pyarrow.csv.WriteOptions(
        include_header=False, delimiter=separator, quoting_style="none"
    )
    return files.enter_context(pyarrow.csv.CSVWriter(out, schema, write_options=options))


def write_shape(name: str, rows: int, seed: int, folder: Path, suffixes: list[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    shape, at_once = next(pair for pair in SHAPES.items() if pair[0].__name__ == name)
    make, random = shape(rows, seed), np.random.default_rng([seed, 1])
    for part, count in (("train", rows), ("test", max(rows // 8, min(_FEWEST_TEST_ROWS, at_once)))):
        with ExitStack() as files:
            writers: dict[str, Any] = {}
            for done in range(0, count, at_once):
                batch = make(min(at_once, count - done), random)
                for suffix in suffixes:
                    table = _as_table(batch, format := suffix.partition(".")[0])
                    if suffix not in writers:
                        path = folder / f"{part}.{suffix}"
                        writers[suffix] = _writer(path, format, table.schema, files)
                    writers[suffix].write_table(table)


if __name__ == "__main__":
    write_shape(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), Path(sys.argv[4]), sys.argv[5:])
