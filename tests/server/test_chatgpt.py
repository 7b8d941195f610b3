"""`search` and `fetch` for links, beside what other callers get. The client checks each result against its schema."""

import json

import pytest

from gcontext import Vault
from tests.console.support import running_console
from tests.support import call, commit_files, http_client, local_client

pytestmark = pytest.mark.anyio
PATH = "kiln/Über #1.md"


@pytest.fixture(scope="module")
def console(tmp_path_factory):
    vault = Vault.init(tmp_path_factory.mktemp("chatgpt") / "vault")
    commit_files(vault.repository.folder, {PATH: "# Firing\n\n- Bisque firing stops at 1000 degrees.\n"})
    with running_console(vault) as console:
        yield console


@pytest.mark.parametrize("kind", ["link", "share"])
async def test_a_link_gets_the_exact_inputs_and_a_url_that_opens_or_none(console, kind):
    vault, owner = console.vault, console.vault.owner()
    minted = vault.tokens.create(owner, "chat", link=True) if kind == "link" else vault.share(owner, "kiln")
    async with http_client(minted.mcp_url(console.url)) as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        result = await client.call_tool("search", {"query": "bisque"})
        [hit] = result.structured_content["results"]
        note = await call(client, "fetch", id=hit["id"])
    for name, only in (("search", "query"), ("fetch", "id")):
        schema = tools[name].input_schema
        assert list(schema["properties"]) == schema["required"] == [only] and tools[name].output_schema
    assert [json.loads(block.text) for block in result.content] == [result.structured_content]
    assert hit["url"] == note["url"]
    assert "Bisque firing" in console.person().text(note["url"]) if kind == "link" else note["url"] == ""


async def test_other_callers_keep_the_filters_and_the_resource_address(console):
    async with local_client(console.vault) as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        note = await call(client, "fetch", id=PATH)
    assert "folder" in tools["search"].input_schema["properties"] and note["url"].startswith("gcontext://note/")
    assert tools["search"].output_schema and tools["fetch"].output_schema
    assert "object" in tools["ctx_append"].input_schema["properties"]["payload"]["type"]
