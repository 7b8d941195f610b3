"""The docs fail the build when they drift."""

import re
from pathlib import Path

import click
import pytest

from gcontext import Vault
from gcontext.cli.main import cli
from gcontext.cli.serving import assemble
from gcontext.settings.local import load_local

PROJECT = Path(__file__).parent.parent
PAGES = {page: page.read_text(encoding="utf-8") for page in (PROJECT / "README.md", *PROJECT.glob("docs/*.md"))}
ALL = "\n".join(PAGES.values())


def commands(group=cli, prefix=()):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        yield (*prefix, name), command
        if isinstance(command, click.Group):
            yield from commands(command, (*prefix, name))


def test_every_command_and_tool_is_documented(vault):
    names = [" ".join(path) for path, _ in commands() if len(path) == 1]
    assert [name for name in names if not re.search(rf"gcontext {name}\b", ALL)] == []
    assert [name for name in assemble(vault, ("vault", "ledger", "connections")).gateway.tools if name not in ALL] == []


def test_every_documented_command_line_parses():
    known = dict(commands())
    for line in re.findall(r"(?:^|`|/)gcontext ((?:--vault \S+ )?[a-z]+(?: [^`#|&\n]*)?)(?:`|#|$)", ALL, re.MULTILINE):
        words = re.sub(r"^--vault \S+ ", "", line).split()
        path = max((path for path in known if tuple(words[: len(path)]) == path), key=len, default=None)
        if path:  # prose can start a line with the product's name too
            options = {name for param in known[path].params for name in (*param.opts, *param.secondary_opts)}
            assert set(re.findall(r"(?<![\w-])--[a-z-]+", " ".join(words))) <= options | {"--help"}, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    assert page.name == "README.md" or f"docs/{page.name}" in PAGES[PROJECT / "README.md"]
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[page]):
        linked = (page.parent / target).resolve() if target else page
        assert linked.exists(), target
        headings = re.findall(r"^#+ (.*)", PAGES.get(linked, ""), re.MULTILINE)
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]


def test_the_python_example_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", PAGES[PROJECT / "docs/tools.md"], re.DOTALL)[1])
    assert "The kiln fires to cone 10." in capsys.readouterr().out


def test_the_example_settings_load_as_they_are_and_with_every_line_switched_on(vault, folder, tmp_path):
    example = PROJECT / "examples/local.yaml"
    assert not Vault(folder, config=example).local.read_only
    (tmp_path / "on.yaml").write_text(re.sub(r"(?m)^#(?=[a-z]|  )", "", example.read_text()))
    assert load_local(tmp_path / "on.yaml").sections.keys() == {"forge", "distiller", "semantic"}
