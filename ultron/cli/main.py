"""The `ultron` command: finds the commands, and turns errors into messages."""

import io
import os
import sys
from functools import cached_property
from importlib import import_module
from types import ModuleType
from typing import Any

import click

import ultron
from ultron.base.errors import UltronError
from ultron.cli import access

SECTIONS = ("Workbench", "Memory", "Recall", "Assistants", "Tools", "Upkeep")


_MODULES = (
    *("analytics", "capture", "completion", "daemon", "detectors", "evaluation", "learn", "mcp"),
    *("distillation", "history", "orchestrator", "recall", "replay", "workbench"),
    *("assistants.codegraph", "assistants.hooks", "assistants.install", "assistants.library"),
    *("assistants.package", "assistants.plugins", "assistants.servers"),
    *("console.config", "console.health", "console.maintenance", "console.notes"),
    *("console.notifications", "console.schedules"),
    *("curation.cleanup", "curation.inbox", "curation.review"),
    *("exchange.files", "exchange.sources", "exchange.stale", "exchange.share", "exchange.sync"),
    *("kernel.backups", "kernel.forget", "kernel.grants", "kernel.listing", "kernel.memories"),
    *("kernel.projects", "kernel.switches", "kernel.trigger_preview"),
    *("router.configuration", "router.route", "usage.report", "usage.sessions"),
)
"""The modules of `ultron.cli` that define `COMMANDS` and a `SECTION` of the help."""


def _import_command_modules() -> list[ModuleType]:
    return [import_module(f"ultron.cli.{name}") for name in _MODULES]


class Ultron(click.Group):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        del self.commands  # exposes the cached property

    @cached_property
    def commands(self) -> dict[str, click.Command]:  # type: ignore[override]
        modules = _import_command_modules()
        return {command.name: command for module in modules for command in module.COMMANDS}

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        """Import the modules only until one defines `cmd_name`; `recall` is the most frequent."""
        for name in ("recall", *_MODULES):
            commands: list[click.Command] = import_module(f"ultron.cli.{name}").COMMANDS
            for command in commands:
                if command.name == cmd_name:
                    return command
        return self.commands.get(cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for section in SECTIONS:
            rows = [
                (command.name, command.get_short_help_str(formatter.width - 18))
                for module in _import_command_modules()
                if section == module.SECTION
                for command in module.COMMANDS
            ]
            with formatter.section(section):
                formatter.write_dl(sorted(rows))

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        for arg in args:
            # Stored, its odd bytes would be lost; a file may be called anything, though.
            if (shown := arg.encode(errors="replace").decode()) != arg and not os.path.exists(arg):
                raise click.UsageError(f"The argument {shown[:60]!r} is not UTF-8 text.", ctx)
        ctx.meta[access.ARGUMENTS_KEY] = list(args)
        return super().parse_args(ctx, args)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] == "help":  # as in `git help commit`
            if not args[1:]:
                click.echo(ctx.get_help())
                ctx.exit()
            args = [*args[1:], "--help"]
        name, command, rest = super().resolve_command(ctx, args)
        if command:
            access.wrap_callbacks(command)
        return name, command, rest

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except UltronError as error:
            raise click.ClickException(str(error)) from error
        except BrokenPipeError:
            raise
        except OSError as error:
            where = f": {error.filename}" if error.filename else ""
            raise click.ClickException(f"{error.strerror or error}{where}") from error


@click.group(
    cls=Ultron,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(ultron.__version__, prog_name="ultron")
def cli() -> None:
    """A memory for coding assistants that stays on your machine, and that you approve.

    Try `ultron lab --demo`, then `ultron install`. State lives in $ULTRON_HOME (~/.ultron).
    """


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    cli(prog_name="ultron")
