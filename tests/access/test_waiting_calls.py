"""A call that waits is answered by the rights that its token has when the wait ends."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import anyio

from gcontext import Role
from gcontext.ledger import Ledger
from gcontext.ledger.participant import Participant
from tests.console.support import running_console
from tests.support import eventually, http_client


def test_a_pull_gets_no_event_once_its_token_has_lost_its_rights(vault, owner, monkeypatch):
    ledger = Ledger(vault.repository, vault.local, vault.keyring)
    opened = ledger.open_context()
    context = {key: opened[key] for key in ("context_id", "context_token")}
    minted, started, pull_async = {}, [], Participant.pull_async
    for name in ("revoked", "suspended", "demoted", "untouched"):
        vault.members.add(owner, name, Role.ADMIN)
        minted[name] = vault.tokens.create(owner, name, member=name, role=Role.ADMIN)
    monkeypatch.setattr(Participant, "pull_async", lambda *args, **more: started.append(1) or pull_async(*args, **more))

    async def pull(url, token):
        async with http_client(f"{url}/mcp", token) as client:
            return (await client.call_tool("ctx_pull", {**context, "wait_seconds": 30})).content[0].text

    with running_console(vault) as server, ThreadPoolExecutor(len(minted)) as pool:
        pulls = {name: pool.submit(anyio.run, partial(pull, server.url, one.token)) for name, one in minted.items()}
        eventually(lambda: len(started) == len(pulls))
        vault.tokens.revoke(owner, minted["revoked"].record.id)
        vault.members.set_suspended(owner, "suspended", True)
        vault.members.set_role(owner, "demoted", Role.MEMBER)
        ledger.join(**context).append("finding", "zqlater")
        replies = {name: future.result() for name, future in pulls.items()}
    assert "zqlater" in replies.pop("untouched")
    codes = {name: reply.partition(":")[0] for name, reply in replies.items()}
    assert codes == {"revoked": "bad_token", "suspended": "bad_token", "demoted": "forbidden"}
