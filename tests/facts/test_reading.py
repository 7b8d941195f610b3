import re

import pytest

from gcontext import limits
from tests.support import call, commit_files, local_client, refusal

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("folders", [1, 40, 1_500])
async def test_the_map_is_bounded_on_any_vault(vault, folder, agent, folders):
    notes = {f"a folder with a long name {n % folders}/note {n}.md": "Words " * 60 for n in range(1_500)}
    huge = dict.fromkeys(("SOUL.md", "AGENTS.md"), "Talk. " * 9_000) | {
        "Lessons_And_Mistakes.md": f"- {'x ' * 900}\n" * 50
    }
    commit_files(folder, notes | huge | {f"top {n}.md": "Words " * 60 for n in range(100)})
    shown = vault.master_map(agent)
    assert len(shown) < limits.MAP_CHARS
    assert "a folder with a long name 0/" in shown and "Read SOUL.md for the rest" in shown


async def test_paging_gives_everything_once(vault, folder):
    text = "".join(f"- line {number} 数据\n" for number in range(7_000))
    commit_files(folder, {"long.md": text} | {f"many/{number}.md": "x" for number in range(450)})

    async def pages(client, tool, **arguments):
        offset = 0
        while offset is not None:
            reply = await call(client, tool, offset=offset, **arguments)
            more = re.search(r"\n\[.*offset=(\d+)\]\Z", reply)
            offset = int(more[1]) if more else None
            yield reply[: more.start()] if more else reply

    async with local_client(vault) as client:
        read = [part async for part in pages(client, "read_context_file", path="long.md")]
        listed = "\n".join([part async for part in pages(client, "read_folder_readme", folder="many")])
        fetched = await call(client, "fetch", id="long.md")
        assert "invalid_argument" in await refusal(client, "read_context_file", path="long.md", offset=10**9)
    assert "".join(read) == text and max(len(part.encode()) for part in read) <= limits.REPLY_BYTES
    assert sorted(map(int, re.findall(r"many/(\d+)", listed))) == list(range(450))
    assert fetched["metadata"]["truncated"] and fetched["text"].startswith(read[0][:10_000])


async def test_fetch_resources_and_the_prompt(vault, folder):
    text = "---\ntitle: Ash glaze\ntags: a, b\n---\nIt runs. A lot.\n"
    commit = commit_files(folder, {"Glazes/ash 100% #1.md": text})
    url = "gcontext://note/Glazes/ash%20100%25%20%231.md"
    async with local_client(vault) as client:
        assert await call(client, "fetch", id=url) == {
            "id": "Glazes/ash 100% #1.md",
            "title": "Ash glaze",
            "text": text,
            "url": url,
            "metadata": {
                "path": "Glazes/ash 100% #1.md",
                "tldr": "It runs.",
                "tags": ["a", "b"],
                "commit": commit,
                "links": [],
                "backlinks": [],
                "truncated": False,
            },
        }
        uris = [str(resource.uri) for resource in (await client.list_resources()).resources]
        contents = {uri: (await client.read_resource(uri)).contents[0].text for uri in uris}
        assert contents[url] == text and contents["gcontext://map"] == await call(client, "get_master_map")
        prompt = await client.get_prompt("ask", {"question": "Why {ash}?"})
        assert prompt.messages[0].content.text.endswith("Why {ash}?")
