import json

import pytest

from tests.support import local_client, refusal

MANY = list(range(5_000))


@pytest.mark.anyio
async def test_long_lists_are_refused_before_validation(vault):
    wide = {str(number): 0 for number in MANY}
    async with local_client(vault) as client:
        for tool, arguments in [
            ("search", {"query": "a", "tags": MANY}),
            ("search", {"query": "a", "tags": [MANY]}),
            ("search", {"query": "a", "tags": json.dumps(list(wide))}),
            ("search", wide),
            ("propose_context_update", {"path": "a.md", "facts": ["a"], "replaces": MANY}),
            ("edit_note", {"path": "a.md", "edits": [wide]}),
            ("edit_note", {"path": "a.md", "edits": wide}),
            ("edit_note", {"path": "a.md", "edits": json.dumps(MANY)}),
        ]:
            assert (await refusal(client, tool, **arguments)).startswith("too_large"), (tool, list(arguments)[:3])
