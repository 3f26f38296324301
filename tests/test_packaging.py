"""Installed from a wheel or a git URL, it runs from outside the checkout.

Opt-in, because each case builds the package: `pytest -m soak tests/test_packaging.py`.
"""

import json
import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.soak
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_the_demo_the_hooks_and_the_notebooks(source, tmp_path, monkeypatch):
    venv.create(tmp_path / "env", with_pip=True)
    scripts = tmp_path / "env" / ("Scripts" if sys.platform == "win32" else "bin")
    python, ultron = scripts / "python", scripts / "ultron"
    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(python, "-m", "pip", "wheel", "--no-deps", "-w", tmp_path / "dist", package)
        [package] = (tmp_path / "dist").iterdir()
    run(python, "-m", "pip", "install", "--no-deps", package)
    # The dependencies are this environment's; a path entry does not bring its editable ULTRON.
    site = Path(run(python, "-c", "import site; print(site.getsitepackages()[-1])").strip())
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    assert run(python, "-c", "import ultron.data as d; print(d.__file__)").startswith(str(site))

    run(ultron, "install", "--all", "--yes")
    run(ultron, "remember", "We always deploy with make ship-blue")
    settings = json.loads(Path(os.environ["CLAUDE_CONFIG_DIR"], "settings.json").read_text())
    hook = settings["hooks"]["UserPromptSubmit"][0]["hooks"][0]["command"]
    prompt = json.dumps({"hook_event_name": "UserPromptSubmit", "prompt": "deploy with ship-blue"})
    assert "ship-blue" in run(hook, shell=True, input=prompt)  # with no daemon yet
    run(ultron, "daemon", "start")
    assert "ship-blue" in run(hook, shell=True, input=prompt)
    run(ultron, "doctor")

    demo = run(python, "-c", "from ultron.application import demo; print(demo.prepare().root)")
    monkeypatch.setenv("ULTRON_HOME", demo.strip())
    notebooks = site / "ultron" / "notebooks"
    assert " passed" in run(python, "-m", "pytest", "--nbval-lax", "--nbval-current-env", notebooks)
