"""The real assistants, installed from npm at pinned versions and pointed at a loopback mock."""

import json
import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import pytest
from filelock import FileLock

from support.client_paths import get_claude_directory, get_codex_directory, get_gemini_directory
from support.model_api import ModelApi, ToolCall
from ultron.base.home import Home, get_model_cache_directory
from ultron.base.settings import Settings

PACKAGES = {
    "claude": "@anthropic-ai/claude-code@2.1.358",
    "codex": "@openai/codex@0.177.4",
    "gemini": "@google/gemini-cli@0.72.0",
    "codegraph": "@colbymchenry/codegraph@1.6.1",
}
FAKE_KEY = "made-up-key"
# On a busy machine, a client would send its first request before a server has listed its tools.
SERVER_WAIT_MS = "60000"
# Read on import, before a test replaces HOME: npm needs the user's registry settings.
_NPM_ENVIRONMENT = dict(os.environ)
_CACHE = get_model_cache_directory().parent.parent / "ultron-test-clients"
_INHERITED = ("PATH", "HOME", "TMPDIR", "LANG", "SYSTEMROOT", "USERPROFILE", "ULTRON_HOME")


def install_program(name: str) -> Path:
    """Install `PACKAGES[name]` into the user's cache directory once. Returns its executable."""
    npm = shutil.which("npm")
    if not npm:
        pytest.skip(f"npm is not installed, so {name} cannot be installed")
    package = PACKAGES[name]
    prefix = _CACHE / f"{name}-{package.rpartition('@')[2]}"
    prefix.mkdir(parents=True, exist_ok=True)
    with FileLock(prefix / "install.lock"):
        if not (prefix / "package-lock.json").exists():
            options = ["--prefix", str(prefix), "--ignore-scripts", "--no-audit", "--no-fund"]
            command = [npm, "install", *options, package]
            subprocess.run(command, env=_NPM_ENVIRONMENT, check=True, timeout=900)
    modules = prefix / "node_modules"
    if name == "claude":  # its install script would only copy this binary
        return min(modules.glob("@anthropic-ai/claude-code-*/claude*"))
    return modules / ".bin" / (f"{name}.cmd" if sys.platform == "win32" else name)


@dataclass
class Conversation:
    requests: list[dict]
    output: str

    @property
    def sent(self) -> str:
        """All the request bodies, as JSON text."""
        return json.dumps(self.requests, ensure_ascii=False)


class Assistant:
    name: str

    def __init__(self, api: ModelApi, home: Home, directory: Path):
        self.api, self.home, self.directory = api, home, directory
        self.executable = install_program(self.name)
        inherited_names = (*_INHERITED, "XDG_CACHE_HOME", "XDG_RUNTIME_DIR")
        self.environment = {
            **{k: v for k, v in os.environ.items() if k in inherited_names or k.startswith("HF_")},
            **dict.fromkeys(("HTTPS_PROXY", "HTTP_PROXY", "https_proxy", "http_proxy"), api.url),
            **dict.fromkeys(("NO_PROXY", "no_proxy"), "127.0.0.1,localhost"),
            **self.configure(),
        }

    def run(self, *arguments: str, stdin: str = "") -> str:
        process = subprocess.run(
            [self.executable, *arguments],
            cwd=self.directory,
            env=self.environment,
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            timeout=180,
        )
        assert process.returncode == 0, process.stdout + process.stderr
        return process.stdout + process.stderr

    def send_prompt(self, prompt: str, *calls: ToolCall, options=()) -> Conversation:
        """Run a new conversation with `prompt`, in which the mock model makes `calls`."""
        # Non-interactive prompts are not captured by default, and a test can send no others.
        Settings(self.home).set("capture.scripted_prompts", True)
        self.api.requests, self.api.calls = [], list(calls)
        output = self.run(*self.build_prompt_arguments(prompt), *options)
        assert self.api.requests and not self.api.calls, output
        return Conversation(self.api.requests, output)


class Claude(Assistant):
    name = "claude"

    def configure(self):
        return {
            "CLAUDE_CONFIG_DIR": str(get_claude_directory(self.home)),
            "ANTHROPIC_API_KEY": FAKE_KEY,
            "ANTHROPIC_BASE_URL": self.api.url,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_MCP_STARTUP_WAIT_MS": SERVER_WAIT_MS,
        }

    def build_prompt_arguments(self, prompt):
        return ["-p", prompt]

    def build_memory_call(self, tool, **arguments):
        return ToolCall(f"mcp__ultron__{tool}", arguments)

    def build_shell_call(self, command):
        return ToolCall("Bash", {"command": command})

    def build_write_call(self, path, line):
        return ToolCall("Write", {"file_path": str(path), "content": f"{line}\n"})

    def build_read_call(self, path):
        return ToolCall("Read", {"file_path": str(path)})

    def build_delegation_call(self, task):
        arguments = {"description": "Task", "prompt": task, "run_in_background": False}
        return ToolCall("Agent", arguments | {"subagent_type": "general-purpose"})


class Codex(Assistant):
    name = "codex"

    def configure(self):
        get_codex_directory(self.home).mkdir(parents=True, exist_ok=True)
        (get_codex_directory(self.home) / "config.toml").write_text(
            'model = "gpt-5.5"\nmodel_provider = "mock"\ncheck_for_update_on_startup = false\n'
            f"mcp_optional_startup_grace_ms = {SERVER_WAIT_MS}\n"
            "[analytics]\nenabled = false\n[features]\nplugins = false\napps = false\n"
            f'[model_providers.mock]\nname = "mock"\nbase_url = "{self.api.url}/v1"\n'
            'wire_api = "responses"\nenv_key = "MOCK_KEY"\n'
        )
        return {"CODEX_HOME": str(get_codex_directory(self.home)), "MOCK_KEY": FAKE_KEY}

    def build_prompt_arguments(self, prompt):
        # Hooks are normally trusted through /hooks, which needs a terminal.
        return ["exec", "--dangerously-bypass-hook-trust", prompt]

    def build_memory_call(self, tool, **arguments):
        return ToolCall(tool, arguments, namespace="mcp__ultron")

    def build_shell_call(self, command):
        return ToolCall("exec_command", {"cmd": command})

    def build_write_call(self, path, line):
        patch = f"*** Begin Patch\n*** Add File: {path}\n+{line}\n*** End Patch"
        return ToolCall("apply_patch", patch)

    def build_read_call(self, path):
        return self.build_shell_call(f"cat {path}")

    def build_delegation_call(self, task):
        return ToolCall("spawn_agent", {"message": task}, namespace="multi_agent_v1")


class Gemini(Assistant):
    name = "gemini"

    def configure(self):
        get_gemini_directory(self.home).mkdir(parents=True, exist_ok=True)
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
            "tools": {"useRipgrep": False},
        }
        (get_gemini_directory(self.home) / "settings.json").write_text(json.dumps(settings))
        trusted = {str(self.directory): "TRUST_FOLDER"}
        (get_gemini_directory(self.home) / "trustedFolders.json").write_text(json.dumps(trusted))
        return {
            "GEMINI_CLI_HOME": str(get_gemini_directory(self.home).parent),
            "GEMINI_API_KEY": FAKE_KEY,
            "GOOGLE_GEMINI_BASE_URL": self.api.url,
            "GEMINI_CLI_NO_RELAUNCH": "true",
        }

    def build_prompt_arguments(self, prompt):
        return ["--model", "gemini-3.5-flash-lite", "--prompt", prompt]

    def build_memory_call(self, tool, **arguments):
        return ToolCall(f"mcp_ultron_{tool}", arguments)

    def build_shell_call(self, command):
        return ToolCall("run_shell_command", {"command": command})

    def build_write_call(self, path, line):
        return ToolCall("write_file", {"file_path": str(path), "content": f"{line}\n"})

    def build_read_call(self, path):
        return ToolCall("read_file", {"file_path": str(path)})

    def build_delegation_call(self, task):
        return ToolCall("invoke_agent", {"agent_name": "generalist", "prompt": task})


ASSISTANTS = {"claude": Claude, "codex": Codex, "gemini": Gemini}
UNATTENDED = {
    "claude": ["--allowedTools", "Bash", "Write"],
    "codex": ["--sandbox", "danger-full-access"],
    "gemini": ["--allowed-tools", "run_shell_command,write_file"],
}


def wait_for_candidate(brain, substring: str):
    """Poll the inbox for `substring`: the daemon mines after the assistant has exited."""
    deadline = time.monotonic() + 60
    while not (candidates := [memory for memory in brain.inbox() if substring in memory.text]):
        assert time.monotonic() < deadline, f"No candidate contains {substring!r}: {brain.inbox()}"
        time.sleep(0.05)
    [candidate] = candidates
    return candidate
