"""The command line without a process of its own, whose imports cost a second each time."""

import json
from contextlib import chdir
from subprocess import CompletedProcess

from click.testing import CliRunner

from gcontext.cli.main import cli
from gcontext.errors import GcontextError


def run_cli(folder, *arguments, expect=0, stdin="", env=None, cwd="."):
    """As `tests.support.run_cli`."""
    words = [*(["--vault", str(folder)] if folder else []), *map(str, arguments)]
    with chdir(cwd):
        done = CliRunner().invoke(cli, words, stdin, env)
    if not isinstance(done.exception, GcontextError | SystemExit | None):
        raise done.exception
    stderr = done.stderr + (f"error: {done.exception}" if isinstance(done.exception, GcontextError) else "")
    assert done.exit_code == expect, f"{arguments} exited {done.exit_code}:\n{done.stdout}\n{stderr}"
    return CompletedProcess(words, done.exit_code, done.stdout, stderr)


def cli_json(folder, *arguments, **options):
    return json.loads(run_cli(folder, *arguments, "--json", **options).stdout)
