"""The TRANSFORM script that hashes as Hivemall does. `python -m hive_udfs.mhash -h` explains."""

from hivemix_core.mhash_command import main

if __name__ == "__main__":
    main("python -m hive_udfs.mhash")
