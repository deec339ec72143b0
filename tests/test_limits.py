"""Input past a limit is refused within a cap on memory and time. Input at a limit is read."""

import re
import resource
import subprocess
import sys

import pytest

import hivemix
from hivemix import HivemixError
from hivemix_core import limits
from hivemix_core.features.labels import MOST_LABELS
from hivemix_core.formats import contents
from tests.samples import write_lines

CSV, VW = ["train", "d.csv", "--label", "y"], ["train", "d.vw"]
TOO_MANY = limits.MOST_FEATURES_IN_A_ROW + 1
PAST_A_LIMIT = {
    "line": (CSV, lambda: "t,y\na,0\n" + "x" * limits.LONGEST_LINE + ",1", "line 3: .* 64 MiB"),
    "columns": (CSV, lambda: "y" + ",x" * 10 * limits.MOST_COLUMNS, "100,000 columns"),
    "features": (VW, lambda: "0 | a\n1 |" + " a" * TOO_MANY, "line 2.* limit of 5,000,000"),
    "cross": ([*VW, "--cross", "a,b"], lambda: "1 |a{0} |b{0}".format(" x" * 10**5), "5,000,000"),
    "namespace": (VW, lambda: "1 |" + "n" * 10**6 + " a" * 10**6, "limit of 1,000 bytes"),
    "labels": (
        [*VW, "--task", "multilabel"],
        lambda: ",".join(map(str, range(100 * MOST_LABELS))) + " | a",
        "over 5,000 labels",
    ),
}


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))  # enough to compile the kernels too


@pytest.mark.parametrize("limit", PAST_A_LIMIT)
def test_a_refusal_under_a_cap(tmp_path, limit):
    arguments, text, message = PAST_A_LIMIT[limit]
    (path := tmp_path / arguments[1]).write_text(text())
    command = [sys.executable, "-m", "hivemix", *arguments, "--out", "m.parquet", "--threads", "1"]
    done = subprocess.run(command, cwd=tmp_path, preexec_fn=capped, capture_output=True, text=True)
    path.unlink()
    assert (done.returncode, [*tmp_path.iterdir()]) == (1, [])
    assert re.fullmatch(f"hivemix: error: .*{message}.*\n", done.stderr)


@pytest.mark.parametrize(
    ("limit", "lines", "options"),
    [
        ("LONGEST_LINE", lambda n: ["t,y", "a,0", "x" * (n - 2) + ",1", "b,1"], {"label": "y"}),
        ("LONGEST_LINE", lambda n: ["0 | a", "1 | " + "x" * (n - 4)], {}),
        ("MOST_COLUMNS", lambda n: [f"{y}" + ",a" * (n - 1) for y in (0, 1)], {"label": "c1"}),
        ("LONGEST_NAME", lambda n: ["t" * n + ",y", "a,0", "b,1"], {"label": "y"}),
        ("MOST_FEATURES_IN_A_ROW", lambda n: ["0 1:1", "1" + " 2:1" * n], {}),
        (
            "MOST_FEATURES_IN_A_ROW",
            lambda n: ["t;y", "[a];0", f"[{'b,' * (n - 1)}c];1"],
            {"label": "y"},
        ),
    ],
)
def test_each_limit_is_exact(tmp_path, monkeypatch, limit, lines, options):
    monkeypatch.setattr(limits, limit, 50)
    monkeypatch.setattr(contents, "_CHUNK_BYTES", 20)
    model = hivemix.train(write_lines(tmp_path / "d", lines(50)), epochs=1, **options)
    assert model.summary["rows"] >= 2
    with pytest.raises(HivemixError, match="limit"):
        hivemix.train(write_lines(tmp_path / "d", lines(51)), epochs=1, **options)


def test_a_row_of_many_short_lines_has_the_limit_too(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "LONGEST_LINE", 50)
    monkeypatch.setattr(contents, "_CHUNK_BYTES", 20)
    with pytest.raises(HivemixError, match="longer than the limit"):
        hivemix.train(write_lines(tmp_path / "d", ["t,y", "a,0", '"', *"x" * 40, '",1']), "y")
