"""These tests need torch. `make test-nets` installs it, apart from .venv, and runs them."""

import os

import pytest

from hivemix_core.nets.availability import lack_of_torch


@pytest.fixture(scope="session", autouse=True)
def torch():
    if lack := lack_of_torch():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(lack)
