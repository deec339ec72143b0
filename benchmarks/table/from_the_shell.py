"""The lines that are whole commands on one machine."""

import json
import sys
from collections.abc import Iterator

from benchmarks import text_peer
from benchmarks.commands import VW
from benchmarks.table.contest import Line, command
from benchmarks.table.files import Files
from benchmarks.table.programs import HIVEMIX, ftrl, hivemix, liblinear, printed_loss, vw

IDS = "--categorical ad,advertiser,url,keyword,title,description,query,user"
# For each shape's large file: VW's learning rate, and the penalty that our search finds.
RATES = {"clicks": 0.1, "criteo": 0.05, "wide": 0.01, "reals": 0.02, "documents": 0.01}
L2 = {"clicks": 20, "criteo": 35, "wide": 700, "reals": 100, "classes": 6}


def readers(files: Files) -> Iterator[Line]:
    """One pass over the click log. VW has it as its own text, compressed if ours is."""
    peers = {packing: vw(files, "clicks", ftrl(0.1), f"vw{packing}") for packing in ("", ".gz")}
    for suffix in ("vw", "libsvm", "tsv", "csv", "parquet", "vw.gz", "tsv.gz"):
        options = "" if suffix.startswith(("vw", "libsvm")) else IDS
        ours = hivemix(files, "clicks", suffix, f"--epochs 1 {options}")
        peer = peers[".gz" if suffix.endswith(".gz") else ""]
        yield Line(f"`.{suffix}`", files.rows("clicks"), ours, [peer])


def shapes(files: Files) -> Iterator[Line]:
    """One pass, and then training to the end with no options."""
    for shape, suffixes, name in (
        ("criteo", ("tsv",), "Criteo-like"),
        ("wide", ("vw", "tsv"), "1,000 features a row"),
        ("reals", ("libsvm", "parquet"), "50 decimals"),
        ("documents", ("tsv",), "700 words a row"),
    ):
        rows, peers = files.rows(shape), [vw(files, shape, ftrl(RATES[shape]))]
        for suffix in suffixes:
            ours = hivemix(files, shape, suffix, "--epochs 1")
            yield Line(f"{name}, `.{suffix}`, one pass", rows, ours, peers)
        if shape == "documents":
            peers = [*peers, vw(files, shape, f"{ftrl(0.005)} --ngram 2 --passes 3")]
        else:
            solver, stop = (0, "") if shape == "reals" else (7, "-e 1")
            peers = [*peers, liblinear(files, shape, solver, L2[shape], stop)]
        yield Line(f"{name}, `.{suffixes[0]}`", rows, hivemix(files, shape, suffixes[0]), peers)


def learners(files: Files) -> Iterator[Line]:
    logistic = [vw(files, "clicks", ftrl(0.1)), liblinear(files, "clicks", 7, 20, "-e 1")]
    for options, peers in {
        "--l2 20": logistic,
        "": logistic,
        "--learner ranking --l2 20": logistic,
        "--learner hinge --l2 400": [liblinear(files, "clicks", 1, 400, "-e 1")],
        "--l1 2 --l2 0": [liblinear(files, "clicks", 6, 2)],
        "--method ipm --epochs 3": [vw(files, "clicks", f"{ftrl(0.05)} --passes 3")],
        "--method bagging": [vw(files, "clicks", f"{ftrl(0.1)} --bootstrap 10")],
    }.items():
        ours = hivemix(files, "clicks", "libsvm", options)
        yield Line(said(options), files.rows("clicks"), ours, peers)

    peers = [
        vw(files, "classes", f"{ftrl(0.2)} --oaa 10"),
        liblinear(files, "classes", 7, 6, "-e 1"),
    ]
    ours = hivemix(files, "classes", "libsvm", "--task multiclass --l2 6")
    yield Line("ten classes, `--l2 6`", files.rows("classes"), ours, peers)

    rows, passes = files.rows("listings"), f"{ftrl(0.03)} --l2 30 --passes 3"
    train, test = files.train("listings", "tsv"), files.test("listings", "tsv")
    stored = files.out("ridge.pickle")
    script = sys.executable, "-m", "benchmarks.text_peer", train, stored
    ridge = command("scikit-learn", *script, loss=lambda _: text_peer.rmsle(stored, test))
    for learner, peers in {
        "ridge": [vw(files, "listings", passes), ridge],
        "fm": [vw(files, "listings", f"{passes} --lrq cb4")],
    }.items():
        ours = hivemix(files, "listings", "tsv", f"--learner {learner}")
        yield Line(f"listings, `--learner {learner}`", rows, ours, peers)


def said(options: str) -> str:
    return f"`{options}`" if options else "no options"


def nets(files: Files) -> Iterator[Line]:
    """One epoch on listings. Large batches spread the cost of the peer's dense updates."""
    script, stored = (sys.executable, "-m", "benchmarks.torch_peer"), files.out("net.pt")
    for kind, some, sizes, batch in (
        ("mlp", files, "", 8192),
        ("cnn", files.fewer(10), "--filters 128", 256),
        ("gru", files.fewer(10), "--units 64", 256),
    ):
        rows, options = some.rows("listings"), f"--learner {kind} --epochs 1"
        ours = hivemix(some, "listings", "tsv", f"{options} --layers 192,64,64 {sizes}")
        words = "train", kind, some.train("listings", "tsv"), stored, min(batch, rows // 32)
        loss = printed_loss(*script, "score", stored, some.test("listings", "tsv"))
        yield Line(said(options), rows, ours, [command("torch", *script, *words, loss=loss)])


def scoring(files: Files) -> Iterator[Line]:
    model, out = files.out("model.parquet"), files.out("out.csv")
    for shape, suffix in (("clicks", "vw"), ("clicks", "parquet"), ("criteo", "tsv")):
        for trained in (hivemix(files, shape, suffix, "--epochs 1"), vw(files, shape, ftrl(0.1))):
            trained.work()
        rows, data = files.rows(shape), files.train(shape, suffix)
        theirs = *VW, "-d", files.train(shape, "vw"), "-t", "-i", files.out("model.vw")
        rows_of = f"{'Criteo-like ' if shape == 'criteo' else ''}`.{suffix}`"
        ours = command("hivemix", *HIVEMIX, "predict", model, data, "--out", out)
        yield Line(f"`predict`, {rows_of}", rows, ours, [command("VW", *theirs, "-p", out)])
        if suffix != "vw":
            continue
        losses = command("VW, for the loss alone", *theirs)
        ours = command("hivemix", *HIVEMIX, "evaluate", model, data)
        yield Line(f"`evaluate`, {rows_of}", rows, ours, [losses])
        ours = command("hivemix", *HIVEMIX, "report", model, data, "--out", files.out("out.html"))
        yield Line(f"`report`, {rows_of}", rows, ours, [losses])
        test = files.test(shape, "vw")
        ours = command("hivemix", *HIVEMIX, "predict", model, test, "--explain", "--out", out)
        audit = command("VW `--audit`", *VW, "-d", test, *theirs[-3:], "--audit")
        yield Line(f"`predict --explain`, {rows_of}", test.read_bytes().count(b"\n"), ours, [audit])

    labels, *models = files.predictions()
    words = "--oof", *models, "--labels", labels, "--test", *models, "--out", out
    ours = command("hivemix", *HIVEMIX, "stack", *words, "--json", loss=_stacked_loss)
    script = sys.executable, "-m", "benchmarks.stack_peer", out, labels, *models
    peer = command("scikit-learn", *script, loss=float)
    yield Line("`stack`, five models", files.rows("predictions"), ours, [peer])


def _stacked_loss(summary: str) -> float:
    return json.loads(summary)["stackers"]["all"]
