import io
import json
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gcontext.capture import importing, jsonstream
from gcontext.capture.exports import read_export
from gcontext.capture.importing import import_chats
from gcontext.capture.inbox import Inbox
from gcontext.capture.jsonstream import Damage, JsonStream
from gcontext.errors import InvalidArgument, NotFound, TooLarge
from tests.capture.samples import chatgpt, chatgpt_node, claude, json_lines, proposed, transcript_line, zipped
from tests.support import cli_json, everything_stored, fake_github_token, git, run_cli, write_files

ZIG, NIM, ADA = (json.dumps(chatgpt(tool, f"We use {tool}.")) for tool in ("Zig", "Nim", "Ada"))


@pytest.fixture
def read(tmp_path):
    """The texts of the messages in these files, and the damage."""

    def texts(files, **options):
        write_files(tmp_path / "export", files)
        items = list(read_export(tmp_path / "export", **options))
        said = [message.text for item in items if not isinstance(item, Damage) for message in item.messages]
        return said, [item.why for item in items if isinstance(item, Damage)]

    return texts


@pytest.mark.parametrize(
    "files",
    [
        {"any name.txt": f"[{ZIG},\r\n {NIM}]"},
        {"lines.jsonl": f"{ZIG}\n{NIM}\n"},
        {"wrapped.json": f'{{"conversations": [{ZIG}, {NIM}]}}'},
        {"conversations-000.json": f"[{ZIG}]", "conversations-001.json": f"[{NIM}]", "user.json": '{"id": 1}'},
        {"download": zipped({"a/conversations.json": f"[{ZIG},{NIM}]", "chat.html": f"<script>[{ADA}]</script>"})},
        {"all.zip": zipped({f"{n}.zip": zipped({"conversations.json": f"[{c}]"}) for n, c in enumerate((ZIG, NIM))})},
        {"claude.json": json.dumps([claude("a", "We use Zig."), claude("b", "We use Nim.")], indent=2)},
    ],
    ids=lambda files: next(iter(files)),
)
def test_exports_are_detected_by_content(read, files):
    assert read(files) == (["We use Zig.", "We use Nim."], [])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"])
def test_any_encoding_reads_the_same(read, encoding):
    text = json.dumps([claude("a", "I live in Århus.", "Ça va")], ensure_ascii=False)
    assert read({"c.json": text.encode(encoding)}) == (["I live in Århus.", "Ça va"], [])


@pytest.mark.parametrize("current", [{}, {"current_node": None}])
def test_chatgpt_gives_the_visible_messages_of_the_branch_that_was_kept(read, current):
    item = chatgpt("a", "First", "Reply\ue200cite\ue202turn0\ue201.")
    picture = {"content_type": "multimodal_text", "parts": [{"content_type": "image_asset_pointer"}, "Look"]}
    item["mapping"] |= {
        "abandoned": chatgpt_node("n1", "user", "Edited away", create_time=5),
        "hidden": chatgpt_node("n1", "user", "Hidden", metadata={"is_visually_hidden_from_conversation": True}),
        "call": chatgpt_node("hidden", "assistant", "To a tool", recipient="bio"),
        "tool": chatgpt_node("call", "tool", "From a tool"),
        "thought": chatgpt_node("tool", "assistant", "", content={"content_type": "thoughts"}),
        "last": chatgpt_node("thought", "user", "", content=picture),
    }
    assert read({"c.json": json.dumps([item | {"current_node": "last"} | current])}) == (
        ["First", "Reply.", "Look"],
        [],
    )


def test_claude_gives_text_blocks_without_thinking_or_attachments(read):
    item = claude("a", "Hello", "Hi")
    item["chat_messages"][0] |= {"content": [], "attachments": [{"extracted_content": "We use Ada."}]}
    item["chat_messages"][1] |= {"text": "Hmm. Hi", "content": [{"type": "thinking"}, {"type": "text", "text": "Hi"}]}
    assert read({"c.json": json.dumps([item])}) == (["Hello", "Hi"], [])


def test_a_transcript_gives_only_what_the_person_typed_and_the_replies(read):
    lines = json_lines(
        {"type": "summary", "summary": "A title"},
        transcript_line("One<system-reminder>Never mind this</system-reminder>"),
        transcript_line([{"type": "tool_result", "content": "We use Ada."}]),
        *(transcript_line("We use Ada.", **{flag: True}) for flag in ("isMeta", "isSidechain", "isCompactSummary")),
        transcript_line("<command-name>/clear</command-name>"),
        transcript_line([{"type": "text", "text": "[Request interrupted by user]"}]),
        json.dumps(transcript_line("Cut off"))[:-60],
        transcript_line([{"type": "text", "text": "Two"}, {"type": "tool_use"}], "assistant"),
        {"type": "attachment", "attachment": {"type": "queued_command", "prompt": "Three"}},
        {"type": "something-new"},
    )
    said, damage = read({"s-1.jsonl": lines})
    assert (said, len(damage)) == (["One", "Two", "Three"], 1)


@pytest.mark.parametrize(
    "bad",
    [
        ADA[:-1],
        ADA[:150],
        ADA.replace('"We use', '"We "use'),
        "null",
        '{"id": "x"}',
        '{"id": "x", "mapping": "gone"}',
        '{"id": "x", "mapping": {"a": 1}}',
        '{"id": "x", "current_node": "a", "mapping": {"a": {"parent": "a"}}}',
        '{"uuid": "x", "chat_messages": null}',
        '{"a":' * 50_000,
    ],
    ids=range(10),
)
def test_a_damaged_conversation_is_reported_and_skipped(read, bad):
    said, damage = read({"c.json": f"[{ZIG}, {bad}, {NIM}]"})
    assert said == ["We use Zig.", "We use Nim."]
    assert len(damage) == 1 and damage[0].startswith("c.json: ")


def test_a_truncated_file_and_a_huge_conversation_cost_only_themselves(read, monkeypatch):
    monkeypatch.setattr(jsonstream, "OBJECT_BYTES", 20_000)
    monkeypatch.setattr(jsonstream, "_WINDOW", 1_000)
    huge = json.dumps(chatgpt("huge", "x" * 100_000))
    said, damage = read({"c.json": f"[{ZIG}, {huge}, {NIM}, {ADA[:200]}"})
    assert said == ["We use Zig.", "We use Nim."]
    assert "after Zig: it is larger" in damage[0] and "after Nim: the file ends" in damage[1]


def test_a_large_conversation_keeps_its_accents(read):
    texts = ["Århus 🙂 明天", "x" * 2_200_000]
    assert read({"c.json": json.dumps([claude("a", *texts)], ensure_ascii=False)}) == (texts, [])


def test_endless_damage_is_given_up_on(read):
    said, damage = read({"c.json": f"[{ZIG}," + '{"a" ' * 3_000 + f"{NIM}]"})
    assert said == ["We use Zig."] and "rest of the file was not read" in damage[1]


_VALUES = st.recursive(st.none() | st.booleans() | st.floats(allow_nan=False) | st.text(), st.lists, max_leaves=5)


@given(st.lists(st.dictionaries(st.text(), _VALUES, max_size=3), max_size=5), st.integers(1, 40), st.booleans())
def test_streaming_agrees_with_json_wherever_the_window_ends(items, window, escaped):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jsonstream, "_WINDOW", window)
        data = (" " * 4_090 + json.dumps(items, ensure_ascii=escaped)).encode()
        assert list(JsonStream(io.BytesIO(data)).objects(bool)) == items


def test_a_zip_past_the_limit_is_refused_before_anything_is_stored(vault, owner, tmp_path):
    inner = zipped({"conversations.json": "[" + " " * 100_000 + "]"})
    write_files(tmp_path, {"e.zip": zipped({"conversations.json": f"[{ZIG}]", "more.zip": inner})})
    with pytest.raises(TooLarge, match="the limit"):
        import_chats(vault, owner, tmp_path / "e.zip", limit=50_000)
    assert not Inbox(vault).database.exists


def test_a_zip_that_understates_its_size_is_not_unpacked_past_it(read):
    data = bytearray(zipped({"conversations.json": "[" + " " * 100_000 + f"{ZIG}]"}))
    struct.pack_into("<I", data, data.rindex(b"PK\x01\x02") + 24, 100)
    with pytest.raises(InvalidArgument, match="damaged"):
        read({"e.zip": bytes(data)}, limit=50_000)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"data_files": [{"export_url": "https://example.com/conversations-000.zip"}]}', "manifest of download links"),
        ("# Just a note", "holds no ChatGPT"),
        ("", "holds no ChatGPT"),
        (zipped({"conversations.json": f"[{ZIG}]"})[:100], "damaged or incomplete"),
    ],
    ids=range(4),
)
def test_what_is_no_export_is_explained(read, content, message):
    with pytest.raises(InvalidArgument, match=message):
        read({"file": content})


def test_a_missing_path_is_explained(tmp_path):
    with pytest.raises(NotFound):
        list(read_export(tmp_path / "absent.zip"))


def test_an_interrupted_import_resumes(vault, owner, tmp_path, monkeypatch):
    monkeypatch.setattr(importing, "_STEP_CHARS", 1)
    write_files(tmp_path, {"c.json": f"[{ZIG}, {NIM}, {ADA}]"})

    def interrupt(task, done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        import_chats(vault, owner, tmp_path / "c.json", progress=interrupt)
    report = import_chats(vault, owner, tmp_path / "c.json")
    assert (report.seen_messages, report.new_messages) == (1, 2)
    assert proposed(vault) == ["We use Ada.", "We use Nim.", "We use Zig."]


def test_the_command_rehearses_imports_and_then_adds_nothing(vault, folder, tmp_path):
    secret = fake_github_token()
    chats = [chatgpt("a", f"We use Zig.\n\nIs {secret} valid? \ud83d", "We use Ada."), {"id": "b", "mapping": 7}]
    export = tmp_path / "export.zip"
    export.write_bytes(zipped({"conversations.json": json.dumps(chats)}))

    rehearsal = cli_json(folder, "import", export, "--dry-run")
    assert (rehearsal["new_messages"], rehearsal["facts"], rehearsal["skipped"]) == (1, 1, 1)
    assert not Inbox(vault).database.exists and not proposed(vault)

    done = run_cli(folder, "import", export)
    assert "Skipped export.zip/conversations.json: conversation b" in done.stderr and "Proposals: 1" in done.stdout
    assert proposed(vault) == ["We use Zig."] and secret.encode() not in everything_stored(folder)

    refs = git(folder, "for-each-ref")
    assert cli_json(folder, "import", export)["new_messages"] == 0
    assert git(folder, "for-each-ref") == refs


def test_an_unknown_role_is_reported_once_and_costs_only_its_messages(vault, owner, tmp_path):
    first, second, third = claude("a", "We use Zig.", "Hm"), claude("b", "Hello", "Hm"), chatgpt("c", "Hi", "A", "B")
    first["chat_messages"][1]["sender"] = second["chat_messages"][1]["sender"] = "person"
    third["mapping"]["n0"]["message"]["author"]["role"] = "system"
    third["mapping"]["n2"]["message"]["author"]["role"] = "customer"
    write_files(tmp_path, {"c.json": json.dumps([first, second, third])})
    report = import_chats(vault, owner, tmp_path / "c.json")
    assert report.problems == [f"c.json: messages with the unknown role `{role}`" for role in ("person", "customer")]
    assert (report.conversations, report.skipped, proposed(vault)) == (3, 0, ["We use Zig."])


def test_claudes_flat_text_serves_when_the_persons_blocks_are_empty(read):
    item = claude("a", "We use Zig.", "Thinking aloud")
    for message in item["chat_messages"]:
        message["content"][0]["text"] = ""
    assert read({"c.json": json.dumps([item])}) == (["We use Zig.", ""], [])


@pytest.mark.parametrize("edited", [0, 2])
def test_only_the_kept_branch_of_a_claude_chat_is_read(read, edited):
    chat = claude("a", "One", "Two", "Three", "Four")
    first = chat["chat_messages"]
    for number, message in enumerate(first):
        message.update(uuid=f"m{number}", parent_message_uuid=f"m{number - 1}", created_at=f"2031-03-0{number + 1}")
    first.append({**first[edited], "uuid": "edit", "text": "Edited", "content": [], "created_at": "2031-03-09"})
    assert read({"c.json": json.dumps([chat])}) == ([*["One", "Two"][:edited], "Edited"], [])


@pytest.mark.parametrize("stamp", [1_700_000_000, 1_700_000_000_000, "1700000000000", 1_700_000_000_000_000])
def test_times_are_read_in_any_unit(tmp_path, stamp):
    write_files(
        tmp_path,
        {
            "c.json": json.dumps(
                [{"uuid": "a", "chat_messages": [{"sender": "human", "text": "Hi", "created_at": stamp}]}]
            )
        },
    )
    (chat,) = read_export(tmp_path / "c.json")
    assert chat.messages[0].time == 1_700_000_000
