"""Files as people save them give the result of a clean one, or a message that names the cause."""

import bz2
import gzip
import lzma
import os
import re
import stat
import tempfile
import threading
import unicodedata

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

import hivemix
from hivemix import HivemixError
from hivemix_core.atomic import replacing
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
    first, second = (COMPRESSORS[suffix](half.encode()) for half in (CSV[:999], CSV[999:]))
    assert_same(fitted(path, first + second), clean)  # as pbzip2 and `cat` make them
    cut = [data[:-20], data[:-1], data[:5], first + second[:2], first + second[:-1], b"", bytes(99)]
    for damaged in (*cut, first + b"?" + second[1:]):
        with pytest.raises(HivemixError, match=r"cannot read .*d\.csv"):
            fitted(path, damaged)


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


def test_no_folder_is_passed_over(clean, tmp_path):
    for name, rows in (("logs", ROWS[:100]), ("elsewhere", ROWS[100:])):
        (tmp_path / name).mkdir()
        write_csv(tmp_path / name / "a.csv", "site,price,y", rows)
    (tmp_path / "logs" / "linked").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "logs" / "loop").symlink_to(tmp_path / "logs")
    assert_same(fitted(tmp_path / "logs"), clean)
    (tmp_path / "elsewhere").chmod(0)
    if not os.access(tmp_path / "elsewhere", os.R_OK):  # root can read it still
        with pytest.raises(HivemixError, match=r"cannot read .*linked: Permission denied"):
            fitted(tmp_path / "logs")
    (tmp_path / "elsewhere").chmod(0o700)


ODD_NAMES = ['it\'s "a" `b` $HOME ${x} 5%20;,#', "*?[a]{b,c}\\", "two\nlines\t日本 é"]


@pytest.mark.parametrize("name", ODD_NAMES)
def test_odd_names_of_files_and_folders(clean, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / name).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    (folder / f"{name}.gz").write_bytes(gzip.compress(CSV.replace(",", ";").encode()))
    hivemix.train(name, "y", out=f"{name}.parquet")
    hivemix.load(f"{name}.parquet").write_predictions(f"{name}/{name}.gz", f"{name}.csv")
    assert_same(pd.read_csv(tmp_path / f"{name}.csv").prediction, clean)


def test_work_files_are_private_and_have_no_name(tmp_path, monkeypatch):
    def note_mode(out):
        modes.append(stat.S_IMODE(os.fstat(out.fileno()).st_mode))
        out.write(b"secret")
        names.append(len([*tmp_path.iterdir()]))

    modes, names, before = [], [], os.umask(0)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    try:
        assert contents.mapped_copy(note_mode).to_pybytes() == b"secret"
        assert names == [0]
        (tmp_path / "model").touch(0o600)
        with replacing(tmp_path / "model") as out:
            note_mode(out)
    finally:
        os.umask(before)
    assert modes == [0o600, 0o600]


def test_a_formula_stays_text_and_an_id_or_a_number_stays_itself(tmp_path):
    formulas = ["=1+1", "@SUM(A1)", "+cmd|' /C calc'!A0", "-2*3", "- a b", "\t=1", "\n=1"]
    others = ["-x_1", "-1.5e-3", "+7", "-1,5", "-5 %", "+1 555 0100", "a=b", "'quoted'", "-"]
    model = hivemix.train({"=id": ["a", "b"], "y": [0, 1]}, "y")
    for name in ("out.csv", "out.parquet"):
        model.write_predictions({"=id": formulas + others}, tmp_path / name, keep="=id")
    assert list(pd.read_csv(tmp_path / "out.csv")["'=id"]) == [f"'{f}" for f in formulas] + others
    assert list(pd.read_parquet(tmp_path / "out.parquet")["=id"]) == formulas + others


def test_a_header_may_have_another_normal_form(clean, tmp_path):
    header = unicodedata.normalize("NFD", "site,price,é")
    assert_same(fitted(tmp_path / "d.csv", CSV.replace("site,price,y", header), "é"), clean)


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


def notes_in(path, **reading):
    """The texts that a file gives, in order, for a column named `note`."""
    model = hivemix.train({"note": ["a", "b"], "y": [0, 1]}, "y", epochs=1)
    model.write_predictions(path, out := path.with_suffix(".parquet"), keep="note", **reading)
    return list(pd.read_parquet(out).note)


PLAIN = ["a plain description of some length"] * 1000  # more than DuckDB is shown


@pytest.mark.parametrize("above", [[], PLAIN], ids=["at the top", "further down"])
def test_free_text_with_quotes_in_every_style(chunking, tmp_path, above):
    notes = [*above, '5" heel', '"Nike" shoe', '"big', "C:\\new", "\\N", "a, b", "long " * 30_000]
    rows, path = [(note, 1) for note in notes], tmp_path / "d.tsv"
    assert notes_in(write_csv(path, "note,y", rows, delimiter="\t")) == notes
    assert notes_in(write_csv(path, "note,y", rows)) == notes
    assert notes_in(write_lines(path, ["note\ty", *(f"{note}\t1" for note in notes)])) == notes
    by_spark = ['"' + note.replace('"', '\\"') + '"' if '"' in note else note for note in notes]
    assert notes_in(write_lines(path, ["note;y", *(f"{note};1" for note in by_spark)])) == notes


def test_a_few_long_cells_among_many_short_ones(tmp_path):
    rows = [("z" * 9000 if i % 16 == 5 else "a", i % 7, i % 2) for i in range(3000)]
    path = write_csv(tmp_path / "d.csv", "note,n,y", rows)
    assert notes_in(path) == [note for note, *_ in rows]


def test_a_wide_file_gives_the_model_of_its_typed_table(tmp_path):
    cells = np.random.default_rng(0).integers(0, 40, (120, 90))
    table = pd.DataFrame(cells, dtype="Int64").mask(cells % 11 == 0).add_prefix("f")
    table["y"], table["f70"] = cells[:, 80] % 2, [f'"{cell}", quoted' for cell in cells[:, 70]]
    table.to_csv(tmp_path / "d.csv", index=False)
    from_file, typed = (hivemix.train(data, "y", epochs=1) for data in (tmp_path / "d.csv", table))
    assert weights_of(from_file) == weights_of(typed)
    assert {f"f89#{cell}" for cell in cells[:, 89] if cell % 11} <= set(weights_of(from_file))


def test_ids_are_kept_from_a_folder_of_csv_and_parquet(tmp_path):
    (folder := tmp_path / "parts").mkdir()
    write_csv(folder / "a.csv", "note,y", [("a", 0)])
    pa.parquet.write_table(pa.table({"note": ["b"], "y": [1]}), folder / "b.parquet")
    assert notes_in(folder) == ["a", "b"]


def test_two_stray_quotes_do_not_swallow_the_rows_between_them(tmp_path):
    path = write_lines(tmp_path / "d.tsv", ["note\ty", '"big\t1', "small\t0", '5"\t0'])
    with pytest.raises(HivemixError, match=r"line 2: .*--format csv.*--format unquoted"):
        notes_in(path)
    assert notes_in(path, format="unquoted") == ['"big', "small", '5"']
    assert notes_in(path, format="csv") == ["big\t1\nsmall\t0\n5"]
    assert notes_in(write_lines(path, ["y\tnote", '1\t"one', '"'])) == ["one\n"]


def test_real_listings_with_their_quotes_bare(public_data, tmp_path):
    real = pd.read_csv(public_data / "mercari" / "train.tsv.gz", sep="\t", na_filter=False)
    real = real[400:].rename(columns={"name": "note"})[["note", "item_description"]]
    bare = write_lines(tmp_path / "d.tsv", map("\t".join, [real.columns, *real.values]))
    assert notes_in(bare) == list(real.note)


@pytest.mark.parametrize(
    ("decimal", "spelling"), [(",", r"\1.\2,\3"), (",", r"\1\2,\3"), (".", r"\1,\2.\3")]
)
def test_decimal_commas_and_grouped_thousands(clean, tmp_path, decimal, spelling):
    text = re.sub(r"(\d)(\d{3})\.(\d+)", spelling, CSV.replace(",", ";"))
    with pytest.raises(HivemixError, match=r"line 2, column 'price'.*--decimal"):
        fitted(tmp_path / "d.csv", text)
    assert_same(fitted(tmp_path / "d.csv", text, decimal=decimal), clean)
    with pytest.raises(HivemixError, match=r"line 2, column 'price'.*--decimal"):
        hivemix.train(write_lines(tmp_path / "e.csv", [CSV]), "y").predict(tmp_path / "d.csv")


@pytest.mark.parametrize(
    "text",
    [
        "Weights of\nmodel 7,\n\nfeature,weight\n42,0.5\n0,-1.25\n",
        "sep=;\nt.feature;t.weight\n42;0,5\n0;-1,25\n",
        " 42.0 \t0.5\n0.0\t-1.25\n",
    ],
)
def test_weights_to_import_as_people_save_them(tmp_path, text):
    (tmp_path / "w.csv").write_text(text)
    assert weights_of(hivemix.import_model(tmp_path / "w.csv")) == {"(bias)": -1.25, "42": 0.5}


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
        ("d.csv", 'site,y\na,1\n"b" c,0\n', "line 3: a quote .* --format unquoted"),
        ("d.csv", 'y,site\n1,"a"\n0,"cut of', "line 3: a quote"),
        ("d.csv", "site y\na 1\n", "It has 'site y'.* --separator"),
        ("d.csv", gzip.compress(CSV.encode(), mtime=0), "name must end in .gz"),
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


def test_a_misspelled_column_gets_a_guess(tmp_path):
    with pytest.raises(
        HivemixError, match=r"no column 'prise'. Did you mean 'price'\? It has .*'y'.$"
    ):
        fitted(tmp_path / "d.csv", CSV, "prise")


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


def test_a_decimal_mark_leaves_kept_ids_as_they_are(tmp_path):
    rows = [(f"1.{i:03}", site, f"{i % 40},5", y) for i, (site, y) in enumerate(base_rows())]
    (folder := tmp_path / "parts").mkdir()
    for name, some in (("a.csv", rows[:200]), ("b.csv", rows[200:])):
        write_csv(folder / name, "id,site,price,y", some, delimiter=";")
    model = hivemix.train(folder, "y", decimal=",", id="id", oof=tmp_path / "oof.csv", l2=1)
    model.write_predictions(folder, tmp_path / "p.csv", keep="id", decimal=",")
    for name in ("oof.csv", "p.csv"):
        ids = [line.partition(",")[0] for line in (tmp_path / name).read_text().split()[1:]]
        assert ids == [row[0] for row in rows]


def test_a_space_before_a_quote_is_stray(tmp_path):
    lines = ["y, site", *(f'{y}, "site {site}"' for site, y in base_rows())]
    model = hivemix.train(write_lines(tmp_path / "d.csv", lines), "y")
    assert sorted(model.weights["feature"].to_pylist()) == ["(bias)", "site#site a", "site#site b"]
