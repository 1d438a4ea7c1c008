from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from trspn_dsl.cli.main import main

ROOT = Path(__file__).parent.parent

settings.register_profile(
    "quick", derandomize=True, deadline=None, max_examples=25, suppress_health_check=list(HealthCheck)
)
settings.register_profile("thorough", settings.get_profile("quick"), derandomize=False, max_examples=500)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def specs():
    return ROOT / "specs"


@pytest.fixture(scope="session")
def shared_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the outside data folder ../shared/data is absent")
    return folder


@pytest.fixture
def trspnc(capsys):
    """Run the command in this process, and return its exit status, standard output and standard error."""

    def run(*arguments):
        status = 0
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code or 0
        return status, *capsys.readouterr()

    return run
