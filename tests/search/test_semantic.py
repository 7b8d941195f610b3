"""The optional embedding model. The tests with a real model download it from the hub, once."""

import os
from pathlib import Path

import pytest

from gcontext import Role, Vault
from gcontext.errors import InvalidArgument
from gcontext.search import vectors
from gcontext.search.semantic import DEFAULT_MODEL
from tests.support import call, cli_json, commit_files, stdio_client, write_files

HUB_CACHE = os.environ.get("HF_HOME") or str(Path.home() / ".cache/huggingface")  # before HOME is sealed
NOTES = {
    "gcontext.yaml": "format: 1\nfolders:\n  finance: {read: admin}\n",
    "home/one.md": "# Weekend\n\n" + "Rain and wind all morning. " * 16 + "\n\n- Our puppy chewed a slipper.\n",
    "home/two.md": "- The sedan needs new brake pads and tyres.\n",
    "🎉.md": "🎉",
    "home/three.md": "- Knead the dough, then bake the loaf.\n",
}
HIDDEN = {"finance/pay.md": "- Wages are transferred monthly, and the kennel bills us for the hound.\n"}


def with_model(folder, setting, files=NOTES):
    write_files(folder, files)
    Vault.init(folder)
    (folder / ".git/gcontext/local.yaml").write_text(f"semantic: {setting}\n")
    return Vault(folder)


def found(vault, query):
    return [hit.path for hit in vault.search(vault.agent(), query).results]


@pytest.fixture(scope="module")
def model():
    """The folder of the default model."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HOME", HUB_CACHE)
        for module in ("onnxruntime", "tokenizers", "huggingface_hub"):
            pytest.importorskip(module, reason="needs the semantic extra")
        from gcontext.search.model import _from_hub

        try:
            yield _from_hub(DEFAULT_MODEL)[1].parent
        except OSError as error:
            pytest.skip(f"can't download {DEFAULT_MODEL}: {error}")


def test_a_missing_model_leaves_keyword_search(folder):
    vault = with_model(folder, "{model: ./nowhere}")
    assert vault.search(vault.agent(), "puppy").as_dict().keys() == {"results"}
    assert found(vault, "puppy") == ["home/one.md"]
    assert cli_json(folder, "status")["search"]["problem"]


@pytest.mark.parametrize("setting", ["perhaps", "{modle: x}", "[a]"])
def test_a_bad_setting_names_its_line(folder, setting):
    with pytest.raises(InvalidArgument, match=r"local\.yaml, line 1"):
        with_model(folder, setting)


def test_a_note_is_found_by_meaning(folder, model):
    assert found(with_model(folder, "false"), "car repair") == []
    vault = with_model(folder, "true")
    assert found(vault, "car repair") == ["home/two.md"]
    hit = vault.search(vault.agent(), "young dog biting shoes").results[0]
    assert (hit.path, hit.line) == ("home/one.md", 5)
    assert found(vault, "quantum chromodynamics") == []


def test_recall_finds_by_meaning_and_a_language_that_the_model_lacks_is_ranked_as_without_it(folder, model):
    foreign = {"ja/one.md": "- 来週サーバーを再起動します。\n", "ja/two.md": "- サーバーの猫もいます。\n"}
    vault = with_model(folder, "false", NOTES | foreign)
    plain = vault.search(vault.agent(), "サーバーの再起動")
    vault = with_model(folder, "true")
    assert "The sedan needs" in vault.recall(vault.agent(), "car repair")
    assert vault.search(vault.agent(), "サーバーの再起動") == plain and len(plain.results) == 2
    assert not {*found(vault, "restart the server")} & foreign.keys()


def test_hidden_notes_change_nothing(tmp_path, model):
    plain, full = (
        with_model(tmp_path / str(len(files)), f"{{model: {model}}}", files) for files in (NOTES, NOTES | HIDDEN)
    )
    assert found(full, "salary payment") == ["finance/pay.md"]
    for query in ("salary payment", "dog", "bake bread"):
        assert plain.search(plain.agent(role=Role.MEMBER), query) == full.search(full.agent(role=Role.MEMBER), query)


def test_embeddings_are_kept_by_blob_tidied_and_remade_when_damaged(folder, model, monkeypatch):
    monkeypatch.setattr(vectors, "_MOST_FILES", 2)
    vault = with_model(folder, "true")

    def files():
        return set(folder.glob(".git/gcontext/vectors-*/*/*"))

    found(vault, "car")
    before = files()
    commit_files(folder, {"home/copy.md": NOTES["home/two.md"]})
    assert set(found(Vault(folder), "car repair")) == {"home/two.md", "home/copy.md"}
    assert files() == before
    for text in ("A violin sonata.", "A cello concerto."):
        commit_files(folder, {"home/copy.md": text})
        assert found(vault, "classical music") == ["home/copy.md"]
    (merged,) = files()
    merged.write_text("damaged")
    assert found(Vault(folder), "car repair") == ["home/two.md"]


@pytest.mark.anyio
async def test_a_server_embeds_in_the_background(folder, model):
    import anyio

    with_model(folder, f"{{model: {model}}}")
    async with stdio_client(folder) as client:
        assert (await call(client, "search", query="sedan"))["results"][0]["path"] == "home/two.md"
        with anyio.fail_after(120):
            while "indexing" in (reply := await call(client, "search", query="car repair")):
                await anyio.sleep(0.2)
    assert reply["results"][0]["path"] == "home/two.md"


def test_a_write_finds_its_related_facts_by_meaning(folder, model):
    vault = with_model(folder, f"{{model: '{model}'}}", NOTES | HIDDEN)
    member = vault.agent(role=Role.MEMBER)
    related = vault.remember(member, "My car got its brakes fixed and fresh wheels at the garage.").related
    assert [fact.path for fact in related] == ["home/two.md"]
    assert vault.remember(member, "Salaries are sent each week.").related == ()
    assert vault.remember(vault.agent(), "Wages are sent each Friday.").related[0].path == "finance/pay.md"
