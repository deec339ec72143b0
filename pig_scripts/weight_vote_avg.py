"""The streaming UDF WeightVoteAvg, which `mix_by_vote` in macros.pig calls."""

import sys

from hivemix_core.startup import start_quickly

if __name__ == "__main__":
    start_quickly()
    from hivemix_core.vote_lines import vote_lines
    from hivemix_core.worker import run_script

    run_script(lambda: vote_lines(sys.stdin.buffer, sys.stdout.buffer), None)
