"""Real engines for the tests, run as local processes from their published jars."""

from cluster.control import Cluster, running
from cluster.home import install
from cluster.requirements import missing

__all__ = ["Cluster", "install", "missing", "running"]
