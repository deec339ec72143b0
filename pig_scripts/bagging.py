"""The streaming UDF of bagging. `python -m pig_scripts.bagging -h` says what it reads."""

from hivemix_core.bagging_command import main

if __name__ == "__main__":
    main("python -m pig_scripts.bagging")
