"""docker-compose.yml is never run here, so these keep it in step with the cluster that is."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from cluster.layout import STATE
from cluster.services import SERVICES, launch_arguments

ROOT = Path(__file__).resolve().parents[1]


@pytest.fixture(scope="module")
def services():
    return yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]


@pytest.fixture(scope="module")
def compose():
    fetched = str(ROOT / "build" / "compose" / "bin" / "docker-compose")
    for command in (["docker", "compose"], ["docker-compose"], [fetched]):
        found = shutil.which(command[0])
        if found and subprocess.run([*command, "version"], capture_output=True).returncode == 0:
            return command
    give_up = pytest.fail if os.environ.get("CI") else pytest.skip
    give_up("install Docker Compose, or micromamba and then run `make compose-tool`")


def test_services_run_the_launch_commands_of_cluster_up(services):
    commands = {name: service["command"] for name, service in services.items() if name != "tests"}
    assert commands == {name: ["python", *launch_arguments(name)] for name in SERVICES}


def test_the_tests_service_starts_every_other(services):
    assert services["tests"]["command"] == [".venv/bin/pytest", "-m", "cluster"]
    assert set(services["tests"]["depends_on"]) == set(SERVICES)


def test_services_share_one_network_and_the_state(services):
    for name, service in services.items():
        assert service.get("network_mode") == (None if name == "namenode" else "service:namenode")
        assert f"state:/hivemix/{STATE.relative_to(ROOT)}" in service["volumes"]
        assert service["environment"]["HIVEMIX_IN_COMPOSE"]


def test_compose_accepts_the_file_and_publishes_only_hive_on_loopback(compose):
    checked = subprocess.run(
        [*compose, "--profile", "tests", "config", "--format", "json"],
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert checked.returncode == 0, checked.stderr
    services = json.loads(checked.stdout)["services"]
    assert set(services) == {*SERVICES, "tests"}
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert [(port.get("host_ip"), port["target"]) for port in ports] == [("127.0.0.1", 10000)]
