import pytest

import ultron
from support.model_api import ModelApi
from support.real_clients import ASSISTANTS, Claude
from support.repositories import create_repository


@pytest.fixture
def api():
    with ModelApi() as server:
        yield server


@pytest.fixture
def shop(tmp_path):
    return create_repository(tmp_path / "shop")


@pytest.fixture
def claude(api, home, shop):
    return Claude(api, home, shop)


@pytest.fixture
def brain(home):
    with ultron.open(home) as opened:
        yield opened


@pytest.fixture
def connect(api, home, shop, cli):
    def connect_clients(*names):
        assistants = [ASSISTANTS[name](api, home, shop) for name in names]
        cli("install", "--yes", *(f"--client={name}" for name in names))
        cli("daemon", "start")
        return assistants

    return connect_clients
