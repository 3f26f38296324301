"""Every test runs in a temporary HOME with a clean environment, and stops the daemons it starts."""

import json
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from click.testing import CliRunner
from hypothesis import settings

import ultron
from ultron.application import demo
from ultron.base.home import Home, get_model_cache_directory
from ultron.rpc import lifecycle

KEPT_VARIABLES = (
    *(
        "PATH",
        "LANG",
        "LC_",
        "TMP",
        "TEMP",
        "SYSTEMROOT",
        "COMSPEC",
        "CI",
        "PYTEST_",
        "VIRTUAL_ENV",
    ),
    *("HF_", "SSL_", "REQUESTS_CA", "CURL_CA", "NODE_EXTRA_CA", "NPM_CONFIG_", "PIP_", "OPENBLAS_"),
    *("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "XDG_CACHE_HOME", "PLAYWRIGHT_", "ULTRON_TEST_"),
)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


def build_user_environment(directory):
    return {
        "HOME": str(directory),
        "USERPROFILE": str(directory),
        "ULTRON_HOME": str(directory / ".ultron"),
        "CLAUDE_CONFIG_DIR": str(directory / ".claude"),
    }


def stop_daemons(directory):
    for run in directory.rglob("run"):
        lifecycle.stop(Home(run.parent))


def kill_remaining_daemons(directory):
    """Kill the daemons whose home is under `directory`. Returns the test that started each."""
    descriptions = []
    for process in psutil.process_iter(["cmdline"]):
        arguments = process.info["cmdline"] or []
        if "ultron.daemon" in arguments and any(
            Path(argument).is_relative_to(directory) for argument in arguments
        ):
            with suppress(psutil.NoSuchProcess):
                test = process.environ().get("PYTEST_CURRENT_TEST")
                process.kill()
                descriptions.append(f"{' '.join(arguments)}, started by {test}")
    return descriptions


class DemoForNotebooks:
    """Notebooks open the default home, which becomes a demo when the first of them runs."""

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item):
        if item.path.suffix == ".ipynb":
            os.environ["ULTRON_HOME"] = str(demo.prepare().root)


def pytest_configure(config):
    """Notebooks and shared fixtures start outside any test, so the whole run is isolated too."""
    os.environ.setdefault("HF_HOME", str(Path.home() / ".cache" / "huggingface"))
    os.environ.setdefault("XDG_CACHE_HOME", str(get_model_cache_directory().parent.parent))
    if (Path.home() / ".npmrc").exists():
        os.environ.setdefault("NPM_CONFIG_USERCONFIG", str(Path.home() / ".npmrc"))
    for name in list(os.environ):
        if not name.upper().startswith(KEPT_VARIABLES):
            del os.environ[name]
    directory = Path(tempfile.mkdtemp(prefix="ultron-tests-"))
    os.environ.update(build_user_environment(directory))
    config.pluginmanager.register(DemoForNotebooks())
    config.add_cleanup(lambda: shutil.rmtree(directory, ignore_errors=True))
    config.add_cleanup(lambda: stop_daemons(directory))


@pytest.fixture(scope="session", autouse=True)
def fail_on_remaining_daemons(tmp_path_factory):
    yield
    if descriptions := kill_remaining_daemons(tmp_path_factory.getbasetemp()):
        pytest.fail("\n".join(["Daemons outlived their tests:", *descriptions]), pytrace=False)


@pytest.fixture(autouse=True)
def user_directory(tmp_path_factory, tmp_path, monkeypatch):
    """The test's HOME, which is also its working directory."""
    directory = tmp_path_factory.mktemp("user")
    for name, value in build_user_environment(directory).items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(directory)
    yield directory
    stop_daemons(directory)
    stop_daemons(tmp_path)


@pytest.fixture
def home(user_directory):
    """The default home, set to keywords alone; `dense_home` has the models."""
    home = Home()
    home.create()
    home.config.write_text('[recall]\nprofile = "keywords"\n')
    return home


@pytest.fixture
def dense_home(home):
    home.config.unlink()
    return home


@pytest.fixture
def brain(home):
    with ultron.open(home, embedded=True) as brain:
        yield brain


@pytest.fixture
def dense_brain(dense_home):
    with ultron.open(dense_home, embedded=True) as brain:
        brain.engine.load(None)
        assert brain.engine.ready, brain.engine.loader.failure
        yield brain


class Cli:
    """Runs `ultron ARGS` in this process and checks its exit code."""

    def __call__(self, *args, input=None, code=0):
        from ultron.cli.main import cli

        result = CliRunner().invoke(cli, list(map(str, args)), input=input, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    def json(self, *args, **options):
        return json.loads(self(*args, "--json", **options).stdout)


@pytest.fixture
def cli(home):
    return Cli()


@pytest.fixture(scope="session")
def shared():
    """The folder of outside data beside the checkout, which the project does not need."""
    directory = Path(__file__).resolve().parents[2] / "shared"
    if not directory.is_dir():
        pytest.skip("the outside data sets are not beside this checkout")
    return directory
