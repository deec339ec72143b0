"""Files as people save them give the result of a clean one, or a message that names the cause."""

import bz2
import gzip
import lzma
import os
import re
import threading

import pandas as pd
import pyarrow as pa
import pytest

import hivemix
from hivemix import HivemixError
from hivemix_core.formats import contents
from tests.samples import assert_same, base_rows, weights_of, write_csv, write_lines

ROWS = [(site, f"{1000 + 7.25 * i}", y) for i, (site, y) in enumerate(base_rows("a", "é b"))]
CSV = "site,price,y\n" + "".join(f"{site},{price},{y}\n" for site, price, y in ROWS)
VW = "".join(f"{y} |s {site} |p x:{i % 3}\n" for i, (site, y) in enumerate(base_rows()))
LIBSVM = "".join(f"{y} {site}:1 7:{i % 3}\n" for i, (site, y) in enumerate(base_rows(1, 2)))


def fitted(path, text=None, label="y", **reading):
    if text is not None:
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return hivemix.train(path, label, **reading).predict(path, **reading)


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return fitted(tmp_path_factory.mktemp("clean") / "d.csv", CSV)


@pytest.fixture(params=[1 << 22, 300], ids=["whole", "in chunks"])
def chunking(request, monkeypatch):
    monkeypatch.setattr(contents, "_CHUNK_BYTES", request.param)


ANY_TEXT = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "mixed line ends": lambda text: text.replace("\n", "\r\n", 9),
    "byte-order mark": lambda text: "\ufeff" + text,
    "no final line end": str.rstrip,
    "blank lines": lambda text: "\n" + text.replace("\n", "\n\n  \n", 5) + "\n\n",
    "trailing spaces": lambda text: text.replace("\n", " \n"),
}
TABLES = ANY_TEXT | {
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "bars": lambda text: text.replace(",", "|"),
    "spaces after commas": lambda text: text.replace(",", ", "),
    "all quoted": lambda text: re.sub("[^,\n]+", r'"\g<0>"', text),
    "title": lambda text: "Clicks, by site\n\nExported:,today,\n" + text,
    "excel's sep line": lambda text: "sep=;\n" + text.replace(",", ";"),
    "upper-case header": lambda text: text.replace("site,price,y", "SITE,Price,Y"),
    "empty rows": lambda text: text.replace("\n", "\n,,\n", 3) + ",,\n,,\n",
    "spare column": lambda text: text.replace("\n", ",\n"),
    "row numbers": lambda text: "".join(
        f"{i or ''},{row}" for i, row in enumerate(text.splitlines(True))
    ),
}


@pytest.mark.parametrize("variant", TABLES)
def test_table_variants(clean, chunking, tmp_path, variant):
    assert_same(fitted(tmp_path / "d.csv", TABLES[variant](CSV)), clean)


@pytest.mark.parametrize("text", [VW, LIBSVM], ids=["vw", "libsvm"])
def test_text_variants_with_no_telling_suffix(chunking, tmp_path, text):
    expected = fitted(tmp_path / "d.txt", text, None)
    assert len(expected) == 400
    more = [lambda text: "# made by hand\n" + text, lambda text: text.replace(" ", "\t ")]
    for variant in [*ANY_TEXT.values(), *more]:
        assert_same(fitted(tmp_path / "d.txt", variant(text), None), expected)


COMPRESSORS = {"gz": gzip.compress, "GZ": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress}
COMPRESSORS["zst"] = lambda data: pa.compress(data, "zstd", asbytes=True)
COMPRESSORS["lz4"] = lambda data: pa.compress(data, "lz4", asbytes=True)


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_compressed_files_whole_and_cut_off(clean, tmp_path, suffix):
    path, data = tmp_path / f"d.csv.{suffix}", COMPRESSORS[suffix](CSV.encode())
    assert_same(fitted(path, data), clean)
    with pytest.raises(HivemixError, match=r"cannot read .*d\.csv"):
        fitted(path, data[:-20])


def test_a_pipe(clean, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_bytes, args=[CSV.encode()]).start()
    model = hivemix.train(tmp_path / "pipe", "y")
    assert_same(
        model.predict(write_csv(tmp_path / "d.csv", "site,price", [r[:2] for r in ROWS])), clean
    )


def test_folders_and_globs_of_mixed_files(clean, tmp_path):
    folder = tmp_path / "logs [2024]"
    folder.mkdir()
    write_csv(folder / "part-0", "site,price,y", ROWS[:100])
    write_csv(
        folder / "part-1", "Y,price,site", [row[::-1] for row in ROWS[100:250]], delimiter=";"
    )
    typed = pd.DataFrame(ROWS[250:], columns=["site", "price", "y"]).astype({"price": float})
    typed.to_parquet(folder / "part-2")
    (folder / "part-3").touch()
    for name in ("_SUCCESS", ".part-0.crc"):
        (folder / name).write_text("not data")
    assert_same(fitted(folder), clean)
    assert_same(fitted(tmp_path / "logs*" / "part-*"), clean)


def test_partition_folders_are_columns(tmp_path):
    for day in (8, 9, 10):
        (tmp_path / f"day={day}").mkdir()
        write_csv(tmp_path / f"day={day}" / "part.csv", "site,y", base_rows()[: 10 * day])
    model = hivemix.train(tmp_path, "y", where="day between 9 and 10")
    assert model.summary["rows"] == 190
    assert {"day#9", "day#10"} <= set(weights_of(model))
    assert len(model.predict(tmp_path, where="`day` = 8")) == 80


def test_no_header(clean, tmp_path):
    text = "".join(f"{y}\t{site}\t{price}\t{i}\n" for i, (site, price, y) in enumerate(ROWS))
    (tmp_path / "d.tsv").write_text(text, encoding="utf-8")
    model = hivemix.train(tmp_path / "d.tsv", "c1", ignore="c4")
    assert_same(model.predict(tmp_path / "d.tsv"), clean)
    with pytest.raises(HivemixError, match=r"no column 'c4'.*no header"):
        model.predict(write_lines(tmp_path / "unlabelled.tsv", ["a\t1000\t1", "b\t1000\t2"]))


@pytest.mark.parametrize("separator", ",\t")
@pytest.mark.parametrize("shift", range(0, 30, 6))
def test_a_long_file_of_quoted_line_breaks(tmp_path, separator, shift):
    note = 'one\ntwo, "x"\n\nit\'s\tthree\nfour'
    rows = [("z" * (shift + 1), 0), *[(note, 1), (note, 0)] * 900]
    model = hivemix.train(write_csv(tmp_path / "d.csv", "note,y", rows, delimiter=separator), "y")
    assert (model.summary["rows"], model.summary["features"]) == (1801, 2)
    assert f"note#{note}" in weights_of(model)


def test_hives_separator_and_stray_quotes(clean, tmp_path):
    assert_same(fitted(tmp_path / "000000_0", CSV.replace(",", "\x01"), separator="\x01"), clean)
    dump = write_lines(tmp_path / "d.tsv", ["site\ty", *['"big\t1', '5" disk\t0', "c\t1"] * 9])
    assert {'site#"big', 'site#5" disk'} <= set(weights_of(hivemix.train(dump, "y")))


@pytest.mark.parametrize(
    ("decimal", "spelling"), [(",", r"\1.\2,\3"), (",", r"\1\2,\3"), (".", r"\1,\2.\3")]
)
def test_decimal_commas_and_grouped_thousands(clean, tmp_path, decimal, spelling):
    text = re.sub(r"(\d)(\d{3})\.(\d+)", spelling, CSV.replace(",", ";"))
    with pytest.raises(HivemixError, match=r"line 2, column 'price'.*--decimal"):
        fitted(tmp_path / "d.csv", text)
    assert_same(fitted(tmp_path / "d.csv", text, decimal=decimal), clean)


def test_a_file_of_only_features_keeps_its_empty_rows(tmp_path):
    model = hivemix.train(write_csv(tmp_path / "d.csv", "site,y", base_rows("a", "")), "y")
    a, missing, again = model.predict(write_lines(tmp_path / "s.csv", ["site", "a", "", "a", ""]))
    assert missing < a == again


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("d.csv", "", r"no rows in .*d\.csv"),
        ("d.csv", "site,y\n", r"no rows in .*d\.csv"),
        ("d.csv", "site,label\na,1\n", "no column 'y'. It has 'site', 'label'"),
        ("d.csv", "site,site,y\na,b,1\n", "more than one column named 'site'"),
        ("d.csv", "y\n1\n0\n", "no column is left"),
        ("d.csv", "site,y\na,1\nb,1\n", "no negatives"),
        ("d.csv", "site,y\na,1\nb,0\nc,-1\n", "both 0 and -1"),
        ("d.csv", "Title\n\nsite,y\na,1\n,\n\nb,x\n", "line 7, column 'y': 'x'"),
        ("d.csv", CSV + "a,1\n", "line 402: the row has 2 fields where the header has 3"),
        ("d.csv", 'site,y\na,1\n"b,0\nc,1\n', "line 3: a quote"),
        ("d.csv", CSV + "Total,9,200\n", "line 402, column 'y': '200'"),
        ("d.csv", re.sub(r"(\.\d+)", r"\1 kg", CSV), "'1000.0 kg' is a number with a unit"),
        ("d.csv", "y,site\n" + "1,a\n0,b\n" * 9000 + '1,"a\n0,b\n', "line 18002: a quote"),
        ("d.csv", "site,y\na,1\né,0\n".encode("cp1252"), "line 3: this is not UTF-8"),
        ("d.csv", CSV.encode("utf-16"), "line 1: this is not UTF-8"),
        ("d.parquet", b"PAR1\x15 and no more", "incomplete, or not Parquet"),
        ("d.vw", VW + "\r\n\n1 |é a:b\n", "line 403, column 6: 'a:b' is not a feature"),
        ("d.vw", VW + "1 |s a:inf\n", "line 401, column 6: 'a:inf'"),
        ("d.vw", VW + "1 -2 |s a\n", "line 401, column 3: '-2' is not an importance"),
        ("d.vw", VW + "1 1 0.3 |s a\n", "Initial predictions are not supported"),
        ("d.vw", VW + "1 a b\n", r"line 401, column 1: .* no '\|'"),
        ("d.vw", VW + "1|s a\n", "line 401, .* Leave a space before"),
        ("d.vw", VW + "|s a\n", "line 401, column 'label': '' is not a label"),
        ("d.vw", VW.encode() + b"1 |s \xff\n", "line 401: this is not UTF-8"),
        ("d.svm", "# note\n" + LIBSVM + "1 3:1 4", "line 402, column 7: '4' is not a feature"),
        ("d.svm", "1,5 3:1\n", "line 1, column 'label': '1,5'"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_files_name_the_cause(chunking, tmp_path, name, text, message):
    with pytest.raises(HivemixError, match=message):
        fitted(tmp_path / name, text, "y" if name.endswith(("csv", "parquet")) else None)


def test_a_bad_value_is_placed_among_several_files_and_past_a_filter(tmp_path):
    write_csv(tmp_path / "1.csv", "site,y", base_rows())
    write_csv(tmp_path / "2.csv", "site,y", [("a", "ignored"), ("b", 0), ("a", 1), ("b", "bad")])
    with pytest.raises(HivemixError, match=r"2\.csv, line 5, column 'y': 'bad'"):
        hivemix.train(tmp_path, "y", where="site = 'b'")


@pytest.mark.parametrize(
    ("condition", "ids"),
    [
        ("n > 9", "bc"),
        ("n is null", "d"),
        ("n in (9, 10)", "ab"),
        ("n = 18446744073709551617", "c"),
        ("code = '042'", "b"),
        ("code = 42", "abc"),
        ("x * 2 < 3", "ab"),
        ("day >= '2024-01-10'", "bcd"),
        ("day < date '2024-02-01' and id like 'b%'", "b"),
    ],
)
def test_where_compares_text_as_what_it_holds(tmp_path, condition, ids):
    rows = ["a,9,0042,0.5,2024-01-09", "b,10,042,1,2024-01-10"]
    rows += ["c,18446744073709551617,42,2,2024-02-01", "d,,7,NA,2024-03-01"]
    path = write_lines(tmp_path / "d.csv", ["id,n,code,x,day", *rows])
    model = hivemix.train({"id": ["a", "b"], "y": [0, 1]}, "y")
    model.write_predictions(path, tmp_path / "out.csv", keep="id", where=condition)
    assert "".join(pd.read_csv(tmp_path / "out.csv").id) == ids


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("site =", "not one SQL condition"),
        ("y = 1; select 1", "not one SQL condition"),
        ("day = 1", "no column 'day'"),
        ("site = 'z'", "no row matches"),
        ("site > 3", "cannot apply --where"),
        ("count(*) > 1", "one row at a time"),
    ],
)
def test_bad_conditions(tmp_path, condition, message):
    with pytest.raises(HivemixError, match=message):
        fitted(tmp_path / "d.csv", CSV, where=condition)
