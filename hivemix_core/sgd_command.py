"""Map-only logistic regression: one SGD pass over each shard that it is sent.

Reads `shard, row_id, label, weight, features, weights`, and writes `feature, weight`.
"""

from argparse import ArgumentParser

from hivemix_core.learner_command import run_learner


def main(name: str) -> None:
    parser = ArgumentParser(name, description=__doc__)
    add = parser.add_argument
    add("-epoch", type=int, default=1, help="from 1; it reshuffles, and lowers the rate")
    add("-l2", type=float, default=0.0, help="one shard's share of the penalty")
    run_learner("sgd", parser)
