"""Run HDFS, YARN and HiveServer2 on this machine, with `hadoop` and `pig` as their clients."""

import argparse
import shlex
import sys

from cluster import control, services
from cluster.home import install


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m cluster", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("up", help="start the cluster, and wait until it answers").add_argument(
        "--for-benchmarks", action="store_true", help="give tasks Java's optimising compiler"
    )
    commands.add_parser("down", help="stop the cluster, and delete its data")
    commands.add_parser("env", help="install the clients, and print the exports that they need")
    commands.add_parser("run", help="run one service in the foreground").add_argument(
        "service", choices=services.SERVICES
    )
    arguments = parser.parse_args()
    match arguments.command:
        case "up":
            cluster = control.up(for_benchmarks=arguments.for_benchmarks)
            print(f"HiveServer2 answers on {cluster.hive_host}:{cluster.hive_port}.")
            print('For hadoop and pig: eval "$(python -m cluster env)"')
        case "down":
            control.down()
        case "env":
            for name, value in install().items():
                print(f"export {name}={shlex.quote(value)}")
        case "run":
            services.run(arguments.service)


if __name__ == "__main__":
    try:
        main()
    except RuntimeError as error:
        sys.exit(str(error))
