import logging

import pytest
from click.testing import CliRunner

from gcontext.cli.main import cli
from gcontext.errors import GcontextError


@pytest.fixture
def command(monkeypatch):
    """Runs a command in this process. Gives its exit code and output, and lets through what would be a traceback."""
    monkeypatch.setattr(logging.root, "handlers", [logging.NullHandler()])

    def run(folder, *arguments):
        result = CliRunner().invoke(cli, ["--vault", str(folder), *map(str, arguments)])
        if isinstance(result.exception, GcontextError):
            return 1, str(result.exception)
        if not isinstance(result.exception, SystemExit | None):
            raise result.exception
        return result.exit_code, result.output

    return run
