"""The TRANSFORM script that learns. `python -m hive_udfs.sgd -h` says what it reads."""

from hivemix_core.sgd_command import main

if __name__ == "__main__":
    main("python -m hive_udfs.sgd")
