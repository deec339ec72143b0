"""The streaming UDF that learns. `python sgd.py -h` says what it reads."""

from hivemix_core.sgd_command import main

if __name__ == "__main__":
    main("python sgd.py")
