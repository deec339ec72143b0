"""The whole pipeline on one machine: python examples/kdd2012/local/run.py FILES OUT"""

import argparse
import sys
from pathlib import Path

import duckdb
import numpy as np

import hivemix

FEATURES = "url,ad,advertiser,depth,position,query,keyword,title,description,user,gender,age"
PARTS = {"Public": "part = 'Public'", "Private": "part = 'Private'", "All": None}


def run(files: Path, out: Path, l2: float | None) -> None:
    out.mkdir(parents=True, exist_ok=True)
    training, test = out / "training.parquet", out / "test.parquet"
    with duckdb.connect(config={"temp_directory": str(out / "spilled")}) as database:
        database.execute("SET VARIABLE files = ?", [str(files)])
        database.execute(Path(__file__).with_name("load.sql").read_text())
        database.table("training").write_parquet(str(training))
        database.table("test").write_parquet(str(test))

    model = hivemix.train(
        training, clicks="clicks", impressions="impressions", categorical=FEATURES, l2=l2
    )
    model.save(out / "model.parquet")
    np.savetxt(out / "submission.txt", model.predict(test), fmt="%.9g")
    for part, where in PARTS.items():
        metrics = model.evaluate(test, where=where)
        print(part, *(metrics[name] for name in ("auc", "nwmae", "wrmse")), sep="\t")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Run KDD Cup 2012 track 2 on this machine.")
    parser.add_argument("files", type=Path, help="the folder of the contest's files")
    parser.add_argument("out", type=Path, help="a folder for the model and the submission")
    parser.add_argument("--l2", type=float, help="by default it is chosen from the data")
    try:
        run(**vars(parser.parse_args()))
    except (hivemix.HivemixError, duckdb.Error) as error:
        sys.exit(f"error: {error}")
