from pathlib import Path

import pytest
from hypothesis import settings

from orchestrator.engines.local import LocalEngine
from tests.piped_engine import PipedEngine

settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=200)
settings.load_profile("quick")

# Every test that takes `engine` runs on all of these. A new engine adds a line.
ENGINES = {"local": LocalEngine, "piped": PipedEngine}


@pytest.fixture(scope="session", params=ENGINES)
def engine(request):
    with ENGINES[request.param]() as opened:
        yield opened


@pytest.fixture(scope="session")
def public_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return folder
