"""`mhash` in Python, in a recipe and as a script."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hivemix import HivemixError, mhash
from tests.hivemall_samples import feature_hashing, plain_mhash


def test_hivemalls_own_values():
    names = ["hive", "mall", "aaa", "bbb", "日本語", ""]
    assert mhash(names).tolist() == [1966097, 36971, 4063537, 8459207, 6497398, 11977257]
    assert mhash(names, 10).tolist() == [9, 1, 7, 1, 6, 1]
    assert (mhash("aaa:2.0"), mhash("aaa\tbbb"), mhash(None)) == (2746618, 9566153, None)


@given(st.lists(st.text()), st.integers(1, 2**31 - 1))
def test_any_text_hashes_as_in_scikit_learn(names, slots):
    assert mhash(names, slots).tolist() == [plain_mhash(name, slots) for name in names]


def test_every_kind_of_column():
    expected = [plain_mhash("7"), plain_mhash("-1")]
    texts = ["7", "-1"]
    columns = [pd.Series(texts), pd.Series(texts, dtype="category"), np.array(texts), [7, -1]]
    columns += [pa.array(["x", *texts])[1:], pa.chunked_array([["7"], ["-1"]])]
    assert [mhash(column).tolist() for column in columns] == [expected] * len(columns)
    assert mhash(pd.Series(["7", None])).tolist() == [expected[0], None]


@pytest.mark.parametrize("arguments", [(1.5,), ([1.5],), (True,), ([["a"]],), ("a", 0), ("a", 2.5)])
def test_what_hive_would_spell_otherwise_is_refused(arguments):
    with pytest.raises(HivemixError):
        mhash(*arguments)


def script(text, *options):
    command = [sys.executable, "-m", "hive_udfs.mhash", *options]
    done = subprocess.run(command, input=text.encode(), capture_output=True)
    return done.stdout.decode() if done.returncode == 0 else done.stderr.decode()


def test_the_script_hashes_its_last_field():
    lines = "1\taaa:2.0\x02hive\n2\t\\N\n3\t\n\\N\taaa\tbbb\n"
    assert (
        script(lines, "-keep", "1") == "1\t2746618\x021966097\n2\t\\N\n3\t11977257\n\\N\t9566153\n"
    )
    assert "fewer than 2 fields" in script("1\tbroken\nvalue\n", "-keep", "1")


def test_the_script_can_be_feature_hashing():
    items = ["aaa:2.0", "mall", "0", "0:1.0", "0:2"]
    hashed = "\x02".join(feature_hashing(items, 10))
    assert script("\x02".join(items) + "\n\n", "-names", "-features", "10") == hashed + "\n\n"
    assert "cannot read the feature 'f:a:1'" in script("f:a:1\n", "-names")
