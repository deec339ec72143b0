"""The packed environment, made once for all the tests that need it."""

import pytest

from orchestrator.environment import pack_environment
from orchestrator.progress import Progress

# pytest makes a fixture anew for each module that imports it.
_packed = {}


@pytest.fixture(scope="session")
def packed_facts(tmp_path_factory):
    return _pack_once(tmp_path_factory)


@pytest.fixture(scope="session")
def packed_environment(tmp_path_factory):
    """The archive's path."""
    return _pack_once(tmp_path_factory)["path"]


def _pack_once(tmp_path_factory):
    if not _packed:
        path = tmp_path_factory.mktemp("packed") / "hivemix-env.tar.gz"
        _packed.update(pack_environment(path, Progress()), path=path)
    return _packed
