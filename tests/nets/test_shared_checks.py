"""What every learner must do, for those that need torch."""

import pytest

from orchestrator.support import NETS
from tests.behaviour.test_shared_checks import *  # noqa: F403

del test_every_engine_gives_the_same_model  # noqa: F821 (not every engine has the nets)


@pytest.fixture(scope="module", params=NETS)
def learner(request):
    return request.param
