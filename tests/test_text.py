import itertools
import json
import unicodedata
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hivemix
from hivemix import HivemixError
from hivemix_core.features.cells import Cells
from hivemix_core.features.recipe import Column
from hivemix_core.features.words import word_terms
from tests.samples import assert_same, listings, rows_of, weights_of

TEXT = {"label": "price", "log_target": True, "text": "title"}


def terms_of(texts, weighting="sequence"):
    cells = Cells(pa.table({"t": pa.array(texts, pa.string())}), "t")
    terms, _ = word_terms(cells, Column("t", "words", weighting=weighting))
    return [[name.removeprefix("t@word#") for name, _ in row] for row in rows_of(terms)]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("  Nike AIR-max, size 8.5!\n", "nike air max size 8 5"),
        ("Straße ÉTÉ e\u0301te\u0301 Москва", "strasse été été москва"),
        ("新品のｶﾞｽ。iPhone\uff11\uff12", "新 品 の ガ ス iphone12"),
        ("हिन्दी भाषा", "हिन्दी भाषा"),
        ("น้ำดี", "น้ํ า ดี"),
        ("새 가방 ❤️❤ new✨", "새 가방 ❤ ❤ new ✨"),
        ("𠮷野家", "𠮷 野 家"),
        (None, ""),
        ("\\N", ""),
        ("?!", ""),
    ],
)
def test_words_in_any_script(text, words):
    assert terms_of(["plain", text, "plain"]) == [["plain"], words.split(), ["plain"]]


def slow_words(text):
    words, within = [], None
    for character in unicodedata.normalize("NFKC", text).casefold():
        category, name = unicodedata.category(character), unicodedata.name(character, "")
        alone = category == "So" or name.startswith(("CJK", "HIRAGANA LETTER"))
        if category[0] != "M":
            role = "alone" if alone else "letter" if category[0] in "LN" else None
            words += [""] * (role == "alone" or (role == "letter" and within != "letter"))
            within = role
        if within:
            words[-1] += character
    return words


@given(
    st.lists(st.text("aZ1 _#\t\0é\u0301ßİΣ㍿あ猫𠮷😀\u3000", max_size=70), min_size=1, max_size=4)
)
def test_words_and_pairs_agree_with_a_slow_reader(texts):
    expected = list(map(slow_words, texts))
    assert terms_of(texts) == expected
    for found, words in zip(terms_of(texts, "tfidf"), expected, strict=True):
        assert Counter(found) == Counter([*words, *map(" ".join, itertools.pairwise(words))])


@pytest.mark.parametrize("most", [10, 200])
def test_the_most_frequent_terms_are_kept_whatever_the_shards(most):
    rows = listings()
    counts = Counter(term for row in terms_of(rows.title, "tfidf") for term in set(row))
    kept = [
        {name[11:] for name in weights_of(model) if name.startswith("title@word#")}
        for model in (
            hivemix.train(rows, **TEXT, l2=1, max_words=most, shards=n, owners=n) for n in (1, 4)
        )
    ]
    assert kept[0] == kept[1]
    assert 0.95 * most <= len(kept[0]) <= most
    assert min(map(counts.get, kept[0])) >= max(map(counts.get, counts.keys() - kept[0]))


def test_japanese_is_learned():
    random = np.random.default_rng(0)
    states, things = (
        random.choice(["新品", "中古品"], 300),
        random.choice(["時計", "かばん", "靴"], 300),
    )
    titles = [f"{state}の{thing}です。" for state, thing in zip(states, things, strict=True)]
    prices = np.where(states == "新品", 9000, 3000) * random.lognormal(0, 0.05, 300)
    model = hivemix.train({"title": titles, "price": prices}, **TEXT)
    new, used = model.predict({"title": ["新品の帽子です", "中古品の帽子です"]})
    assert new > 2 * used


@pytest.mark.parametrize(
    "options",
    [{}, {"epochs": 1}, {"method": "ipm"}, {"learner": "ridge"}]
    + [{"method": "bagging", "mix": mix} for mix in ("avg", "prediction-avg")],
)
def test_every_method_learns_a_binary_label_from_text(options):
    seen, unseen = (listings(1500, seed).eval("price = price > 40") for seed in (0, 1))
    result = hivemix.train(seen, "price", text="title", **options).evaluate(unseen)
    assert result["auc"] > 0.85
    assert result["calibration"] == pytest.approx(1, abs=0.1)


def test_classes_are_learned_from_text():
    rows = listings().assign(shop=lambda rows: np.array(["x", "y", "z"])[np.arange(400) % 3])
    rows["title"] += " from " + rows.shop
    assert hivemix.train(rows, "shop", text="title").evaluate(rows)["accuracy"] == 1


def test_validation_rows_and_a_start_meet_the_weights_with_their_idf():
    seen, unseen = listings(), listings(seed=1)
    model = hivemix.train(seen, **TEXT, validation=unseen)
    reported = model.summary["validation"]["rmsle"]
    assert reported == pytest.approx(model.evaluate(unseen)["rmsle"], 1e-5)
    held_still = hivemix.train(unseen, "price", start=model, l2=1e9)
    shifts = held_still.margins(unseen) - model.margins(unseen)  # only the bias is free
    assert np.ptp(shifts) < 1e-4


def test_a_model_of_text_is_stored_whole(tmp_path):
    rows = listings()
    model = hivemix.train(rows, **TEXT, out=tmp_path / "model")
    shouted = rows.assign(title=rows.title.str.upper().str.replace(" ", ",  "))
    assert_same(hivemix.load(tmp_path / "model").predict(shouted), model.predict(rows))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"categorical": "title"}, "both categorical and text"),
        ({"ignore": "title"}, "not a feature"),
        ({"cross": "title,shop"}, "--cross cannot take 'title'"),
        ({"text": "titel"}, "titel"),
        ({"weighting": "bm25"}, "tfidf, binary or both"),
        ({"text": (), "weighting": "binary"}, "goes with --text"),
        ({"text": (), "max_words": 5}, "goes with --text"),
        ({"text": (), "learner": "cnn"}, "Name columns with --text"),
    ],
)
def test_options_that_make_no_sense_for_text(options, message):
    with pytest.raises(HivemixError, match=message):
        hivemix.train(listings(), **TEXT | options)


def test_ridge_with_no_tuning_is_near_a_tuned_one_on_mercari(public_data):
    scores = json.loads((public_data / "scores.json").read_text())["sets"]["mercari"]
    options = TEXT | {"text": "name,item_description", "ignore": "train_id"}
    model = hivemix.train(public_data / "mercari" / "train.tsv.gz", **options)
    result = model.evaluate(public_data / "mercari" / "test.tsv.gz")
    assert result["rmsle"] < 1.01 * scores["ridge_tuned"]["rmsle"]
    assert result["constant_rmsle"] == pytest.approx(scores["constant"]["rmsle"], abs=1e-5)
