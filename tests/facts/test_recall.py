"""`recall` as agents use it."""

import pytest

from gcontext import Role, Vault
from gcontext.errors import InvalidArgument
from tests.support import call, commit_files, git, local_client, refusal

RUNBOOK = """\
# Kiln runbook

## Firing

| Clay | Cone | Hours |
|---|---|---|
| Earthenware | 04 | 8 |
| Porcelain | 10 | 14 |

## Restarting the controller

```sh
kilnctl stop

kilnctl start --safe
```
"""
LOG = "# Log\n\n```\n" + "".join(f"thermocouple reading {at}\n" for at in range(400)) + "```\n"


@pytest.fixture(scope="module")
def studio(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recall") / "vault"
    vault = Vault.init(folder)
    commit_files(folder, {"knowledge/runbook.md": RUNBOOK, "knowledge/log.md": LOG})
    vault.propose(vault.agent("early"), "knowledge/deploys.md", ["We deploy on Tuesdays."], source="standup")
    before = git(folder, "rev-parse", "HEAD")
    vault.propose(vault.agent("late"), "knowledge/deploys.md", ["We deploy on Thursdays."], reason="Fewer meetings")
    return vault, before


def recall(studio, question, **options):
    return studio[0].recall(studio[0].agent(), question, **options)


def test_the_later_fact_comes_first_and_each_is_dated_and_credited(studio):
    day = git(studio[0].repository.folder, "log", "-1", "--format=%ad", "--date=format-local:%F")
    assert recall(studio, "when do we deploy").splitlines() == [
        "## knowledge/deploys.md",
        f"[{day} late; reason: Fewer meetings]",
        "- We deploy on Thursdays.",
        f"[{day} early; source: standup]",
        "- We deploy on Tuesdays.",
    ]


def test_a_row_comes_with_its_header_and_a_code_block_whole(studio):
    assert "| Clay | Cone | Hours |\n|---|---|---|\n" in (reply := recall(studio, "porcelain cone"))
    assert "| Porcelain | 10 | 14 |" in reply
    assert "```sh\nkilnctl stop\n\nkilnctl start --safe\n```" in recall(studio, "restart the controller")


def test_a_unit_that_is_too_big_is_named_with_the_call_that_reads_it(studio):
    offset = LOG.index("```")
    assert f'path="knowledge/log.md" offset={offset} limit={len(LOG) - offset}]' in recall(studio, "thermocouple")


@pytest.mark.parametrize("budget", [200, 230, 333, 1_000])
def test_a_reply_stays_within_its_budget(studio, budget):
    for question in ("deploy porcelain controller thermocouple", "kiln", "zebra crossing kiln tax audit"):
        assert 0 < len(recall(studio, question, max_chars=budget)) <= budget


def test_no_match_is_said_and_not_padded(studio):
    assert recall(studio, "What is the capital of Mongolia?").startswith("Nothing in the vault matches")


def test_as_of_answers_from_the_vault_as_it_was(studio):
    reply = recall(studio, "when do we deploy", as_of=studio[1])
    assert "Tuesdays" in reply and "Thursdays" not in reply
    assert "Tuesdays" not in recall(studio, "when do we deploy", as_of="2001-01-01")
    with pytest.raises(InvalidArgument, match="as_of"):
        recall(studio, "when do we deploy", as_of="a while ago")


@pytest.mark.anyio
async def test_the_tool_replies_in_markdown_and_refuses_bad_arguments(studio):
    async with local_client(studio[0], studio[0].agent(role=Role.MEMBER)) as client:
        assert await call(client, "recall", question="when do we deploy") == recall(studio, "when do we deploy")
        assert "from 200 to 36,000" in await refusal(client, "recall", question="deploy", max_chars=199)
        assert "the question is empty" in await refusal(client, "recall", question=" ")
        assert "no folder at" in await refusal(client, "recall", question="deploy", folder="nowhere")


def test_a_note_written_since_the_index_was_stored_is_ranked_with_the_rest(vault, folder, agent):
    commit_files(folder, {f"knowledge/{name}.md": f"- The {name} glaze is matt.\n" for name in ("moss", "zinc")})
    vault.searcher.rebuild()
    before = vault.propose(agent, "knowledge/ash.md", ["The ash glaze is runny."]) and vault.recall(agent, "ash glaze")
    vault.searcher.rebuild()
    assert before.splitlines()[2] == "- The ash glaze is runny." and vault.recall(agent, "ash glaze") == before
