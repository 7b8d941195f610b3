"""Markdown as outliners, Obsidian and its plugins write it."""

import pytest

from gcontext.markdown.facts import as_bullet_text, fact_key, is_document
from gcontext.markdown.header import read_header
from gcontext.markdown.merge import merge_cleanly
from gcontext.redaction.redactor import Redactor
from gcontext.vault.change import EditFacts
from gcontext.vault.editing import with_facts

SETTINGS = '%% kanban:settings\n```\n{"kanban-plugin":"board"}\n```\n%%'


def edited(text, section=None, replaces=()):
    return with_facts(text, EditFacts("a.md", ("NEW",), section, replaces), Redactor(()))


@pytest.mark.parametrize(
    ("before", "new", "after"),
    [
        ("## Notes\n\t- run\n", "\t- NEW\n", "- ## Log\n\t- woke\n"),
        ("- ## Log\n\t- woke\n- ## Notes\n\t- run\n", "\t- NEW\n", "- other\n"),
        ("- # Notes\n", "\t- NEW\n", "- ## Log\n"),
        ("* ## Notes\n  * run\n", "  * NEW\n", "* ## Log\n  * woke\n"),
        ("a:: b\n\n- ## Notes\n  collapsed:: true\n\t- x\n\t  id:: 1\n\t\t- y\n", "\t- NEW\n", "\t- ### Sub\n-"),
        ("- ## Log\n\t- ### Notes\n\t\t- x\n", "\t\t- NEW\n", "\t- y\n"),
        ("## Notes\n\n- real\n", "- NEW\n", "\n%%\n## Old\ntext\n%%\n"),
        ("## Notes\n\n- real\n", "- NEW\n", "\n%%\n- NEW\n%%\n"),
        ("## Notes\n\n- real\n", "- NEW\n", "\n%% never closed\n- x\n"),
        ("## Notes\n\n- real\n", "- NEW\n", "\nText %% hidden\n\n- x\n\n## Old\n%%\n"),
        ("## Notes\n\n- `%%time` is magic\n- So is `%%bash`\n", "- NEW\n", ""),
        ("## Notes\n\n- real\n", "- NEW\n", "\n%% Begin Waypoint %%\n- [[x]]\n\n%% End Waypoint %%\n"),
        ("## Notes\n\n- real\n", "- NEW\n", "\n<%*\n## x\n- y\n%>\n"),
        ("## Notes\n\n- real\n", "- NEW\n", "\n```dataview\nLIST\n```\n"),
        ("## Notes\n", "\n- NEW\n", "\n```dataview\nLIST\n```\n"),
        ("## Notes\n\n$$\n# x\n- y\n$$\n", "\n- NEW\n", ""),
        ("## Notes\n\n- real\n", "- NEW\n", "\n^list\n\n[^1]: A footnote.\n"),
        ("## Notes\n\n- [x] a\n", "- NEW\n", f"\n\n***\n\n## Archive\n\n- [x] b\n\n{SETTINGS}"),
        ("## Done\n\n- [x] a\n", "\n## Notes\n\n- NEW\n", f"\n{SETTINGS}"),
        ("---\nexcalidraw-plugin: parsed\n---\nHi\n", "\n## Notes\n\n- NEW\n", "\n# Excalidraw Data\n## Notes\nx\n"),
    ],
)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_fact_joins_its_list_and_stays_out_of_a_plugins_block(before, new, after, ending):
    assert edited((before + after).replace("\n", ending), "Notes") == (before + new + after).replace("\n", ending)


@pytest.mark.parametrize(
    "text", ["## Habits\n\t- run daily\n", "- ## A\n\t- run daily\n\t  id:: 64f1\n", "- run daily ^a1b2c3\n"]
)
def test_a_replaced_bullet_keeps_its_indent_and_its_id(text):
    assert edited(text, replaces=("run daily",)) == text.replace("run daily", "NEW")


def test_a_caret_before_a_version_is_no_block_id():
    assert fact_key("Pin React to ^18") != fact_key("Pin React to ^19")


def test_a_fact_can_not_open_a_comment():
    texts = ["%% so", "a %% b %% c", "`%%time` it"]
    assert [*map(as_bullet_text, texts)] == ["%\\% so", *texts[1:]]


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("---\ntags:\n\t- a\n---\n", 3, "tab"),
        ("---\na:\n  b: 1\n\tc: 2\n---\n", 4, "tab"),
        ("---\ntags:\n\xa0\xa0- a\n---\n", 3, "no-break"),
        ("---\na:\n\xa0\xa0b: 1\n---\n", 3, "no-break"),
        ("---\ntitle:\xa0x\n---\n", 2, "no-break"),
        ("```yaml\n---\ntitle: x\n---\n```\n", 1, "code fence"),
        ("---\n```yaml\ntitle: x\n```\n---\n", 2, "code fence"),
    ],
)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_front_matter_that_can_not_be_read_names_the_cause(text, line, cause, ending):
    problem = read_header(text.replace("\n", ending)).problem
    assert problem.startswith(f"line {line}: ") and cause in problem


def test_tabs_and_no_break_spaces_inside_values_are_fine():
    assert read_header("---\ntitle: 10\xa0km\ntldr: |\n  a\n  \tb\n---\n").problem is None


def test_a_document_is_told_from_a_wrapped_sentence():
    assert all(map(is_document, ["# A\nb", "a\n\nb", "- a\n- b", "|a|\n|-|", "Run:\n```\nls\n```"]))
    assert not any(map(is_document, ["# 1 rule", "A sentence that\nwraps.", "\n\nOne.\n\n", "- a\n"]))


def test_a_merge_keeps_a_new_order_of_sections_and_a_table_whole():
    one, two, table = b"## One\n\n- a\n", b"## Two\n\nText.\n", b"| n |\n|---|\n| 1 |\n| 2 |\n"
    assert merge_cleanly(one + b"\n" + two, one + b"- b\n\n" + two, two + b"\n" + one) == two + b"\n" + one + b"- b\n"
    assert merge_cleanly(table, table + b"| 3 |\n", table + b"| 4 |\n") == table + b"| 3 |\n| 4 |\n"
    first, second = table.replace(b"1", b"x"), table.replace(b"2", b"y")
    assert merge_cleanly(table, first, second) == first.replace(b"2", b"y")
    assert merge_cleanly(table, first, table.replace(b"1", b"y")) is None
