"""Bagging: an L2 logistic regression on each bootstrap sample of each shard that it is sent.

Reads `shard, row_id, label, weight, features, weights`, where the last is empty, and writes
`modelid, feature, weight`.
"""

from argparse import ArgumentParser

from hivemix_core.learner_command import run_learner


def main(name: str) -> None:
    parser = ArgumentParser(name, description=__doc__)
    add = parser.add_argument
    add("-bags", type=int, default=1, help="samples of each shard")
    add("-l2", type=float, default=1.0, help="each member's penalty, which is LIBLINEAR's 1/C")
    add("-epochs", type=int, help="1 is an SGD pass; by default, Newton steps to the optimum")
    run_learner("bagging", parser)
