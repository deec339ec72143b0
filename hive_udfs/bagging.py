"""The TRANSFORM script of bagging. `python -m hive_udfs.bagging -h` says what it reads."""

from hivemix_core.bagging_command import main

if __name__ == "__main__":
    main("python -m hive_udfs.bagging")
