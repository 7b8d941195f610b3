"""No reply passes the limit in bytes, whatever the script, and paging loses nothing."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gcontext import replies
from gcontext.limits import REPLY_BYTES
from tests.support import commit_files, local_client

pytestmark = pytest.mark.anyio
WORDS = {"russian": "Печь остывает медленно", "emoji": "🔥🏺🧱🔥🏺🧱 🔥🏺🧱", "escapes": '"\\"\t"\\" "\\"'}


async def bounded(client, tool, /, **arguments):
    result = await client.call_tool(tool, arguments)
    text = result.content[0].text
    assert not result.is_error, text
    assert len(text.encode()) <= REPLY_BYTES, tool
    return result.structured_content or text


def split(reply):
    more = re.search(r"\n\[[^\n]*offset=(\d+)\]\Z", reply)
    return (reply[: more.start()], int(more[1])) if more else (reply, None)


async def pages(client, tool, offset=0, **arguments):
    read = ""
    while offset is not None:
        part, offset = split(await bounded(client, tool, offset=offset, **arguments))
        read += part
    return read


@pytest.mark.parametrize("words", WORDS.values(), ids=WORDS)
async def test_a_note_is_read_whole_in_pages(vault, folder, words):
    text = "# Kiln\n\n" + "".join(f"- {number} {words * 4}\n" for number in range(900))
    commit_files(folder, {"long.md": text})
    async with local_client(vault) as client:
        assert await pages(client, "read_context_file", path="long.md") == text
        fetched = await bounded(client, "fetch", id="long.md")
        start, offset = split(fetched["text"])
        assert fetched["metadata"]["truncated"]
        assert start + await pages(client, "read_context_file", offset, path="long.md") == text
        [resource] = (await client.read_resource("gcontext://note/long.md")).contents
        assert len(resource.text.encode()) <= REPLY_BYTES and split(resource.text)[1]


async def test_lists_end_early_and_go_on(vault, folder):
    words = WORDS["russian"]
    notes = {f"печи/{words} {number}.md": f"---\ntldr: {words * 9}\n---\n- {words * 12}\n" for number in range(120)}
    commit_files(folder, notes | {"печи/README.md": f"{WORDS['emoji']} " * 2_000})
    agent = vault.agent("tester")
    commits = [vault.propose(agent, "log.md", [f"{number} {words * 200}"]).commit for number in range(6)]
    async with local_client(vault) as client:
        listed = await pages(client, "read_folder_readme", folder="печи")
        assert sorted(re.findall(r"`(печи/[^`]+)`", listed)) == sorted(notes)
        found = await bounded(client, "search", query="печь", limit=100)
        assert 10 < len(found["results"]) < 100 and "truncated" not in found
        seen, page = [], {"has_more": True}
        while page["has_more"]:
            page = await bounded(client, "get_history", path="log.md", before=seen[-1] if seen else None)
            assert "truncated" not in page
            seen += [change["commit"] for change in page["changes"]]
        assert seen == commits[::-1]


async def test_a_write_that_has_much_to_report_still_says_what_happened(vault):
    facts = [f"{number} {WORDS['russian'] * 100}" for number in range(20)]
    async with local_client(vault) as client:
        await bounded(client, "propose_context_update", path="log.md", facts=facts)
        again = await bounded(client, "propose_context_update", path="log.md", facts=[*facts, "One is new."])
    assert again["status"] == "committed" and again["commit"] == vault.store.tip().commit
    assert len(again["dropped"]) == len(facts)


def test_a_result_with_no_pages_keeps_its_fields_and_paths():
    path, words = "/".join(["печи"] * 100), WORDS["russian"] * 300
    for count in (5, 150):
        shown = replies.fit_result({"status": "committed", "related": [{"path": path, "text": words}] * count})
        assert replies.json_size(shown) <= REPLY_BYTES and shown["truncated"] and shown["status"] == "committed"
        assert shown["related"][0]["path"] == path and words.startswith(shown["related"][0]["text"][:-1])
        assert (len(shown["related"]) == count) == (count == 5)
    text = replies.fit_text(f"{words}\n" * 5)
    assert len(text.encode()) <= REPLY_BYTES and text.startswith(f"{words}\n{words}\n[Cut")


async def test_an_event_larger_than_a_reply_is_read_in_ranges(vault):
    payloads = [WORDS["russian"] * 400] * 3 + [{"log": WORDS["russian"] * 2_000}, "last"]
    async with local_client(vault) as client:
        opened = await bounded(client, "ctx_open")
        held = {name: opened[name] for name in ("context_id", "context_token")}
        for payload in payloads:
            await bounded(client, "ctx_append", **held, kind="note", payload=payload)
        assert (await bounded(client, "ctx_snapshot", **held))["truncated"]
        events, page = [], {"has_more": True, "next_since": 0}
        while page["has_more"]:
            page = await bounded(client, "ctx_pull", **held, since=page["next_since"])
            events += page["events"]
        evidence_id = events[3]["payload_cut"].rpartition("=")[2]
        whole, part = "", {"next_offset": 0}
        while (offset := part["next_offset"]) is not None:
            part = await bounded(client, "ctx_get_evidence", **held, evidence_id=evidence_id, offset=offset)
            whole += part["content"]
        assert (await client.call_tool("ctx_get_evidence", held | {"evidence_id": "event:6"})).is_error
    assert whole.startswith(events[3]["payload"])
    assert [json.loads(whole) if "payload_cut" in event else event["payload"] for event in events] == payloads


@given(st.text(), st.integers(2, 60), st.sampled_from([replies.text_size, replies.json_size]))
def test_a_head_is_the_longest_that_fits(text, room, size):
    kept = replies.head(text, room, size)
    assert text.startswith(kept) and size(kept) <= room
    assert kept == text or size(text[: len(kept) + 1]) > room
