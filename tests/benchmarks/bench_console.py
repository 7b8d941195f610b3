"""Each console page with warm caches, against /health on the same server and connection.

The client is the standard library's, whose small cost per request keeps the baseline low and the ratio honest.
"""

import argparse
import asyncio
import http.client
import random
from urllib.parse import urlsplit

from gcontext import Vault, limits
from gcontext.access.caller import Access, Role
from gcontext.console.signin import SignIns
from tests.benchmarks.harness import median_ms, report, scratch, timed, vocabulary, write_notes
from tests.console.support import open_context
from tests.support import commit_files, eventually, http_server

AT_MOST = 20
KINDS = "finding", "status", "hypothesis", "decision"


def build(folder, options):
    """Returns the vault, and the pages to time by name."""
    paths, rng, words = write_notes(folder, options.notes), random.Random(0), vocabulary()

    def sentence():
        return " ".join(rng.choices(words, k=12)).capitalize() + "."

    vault = Vault.init(folder)
    commit_files(folder, {"gcontext.yaml": "format: 1\nwrite_maps: false\nfolders:\n  area-9: {read: owner}\n"})
    owner = vault.owner()
    vault.members.add(owner, "admin", Role.ADMIN)
    for number in range(options.writes):
        written = vault.propose(vault.agent(f"agent-{number % 8}"), paths[number % 4], [sentence()], section="Notes")
    for number in range(options.proposals):
        if number % (limits.PROPOSALS_PER_TOKEN // 4) == 0:
            minted = vault.tokens.create(owner, f"token-{number}", access=Access.REVIEW_ONLY)
        vault.propose(vault.tokens.authenticate(minted.token), rng.choice(paths), [sentence()], section="Notes")
    context, join = open_context(vault, title="A long incident")
    producers, evidence = [join(f"agent-{number}") for number in range(6)], context.register_evidence(sentence() * 100)

    async def append_batch(start):
        numbers = range(start, min(start + 2_000, options.events))
        await asyncio.gather(
            *(producers[n % 6].append_async(KINDS[n % 4], {"text": sentence()}, urgent=n % 50 == 0) for n in numbers)
        )

    for start in range(0, options.events, 2_000):
        asyncio.run(append_batch(start))
    vault.search(owner, "index it now")
    ledger = f"/ledger/{context.context_id}"
    return vault, {
        "overview": "/",
        "quarantine": "/quarantine",
        "quarantine, last page": "/quarantine?page=999",
        "vault": "/vault",
        "folder of 100 notes": "/vault/area-0/topic-0",
        "note": f"/vault/{paths[0]}",
        "note's authors": f"/authors/{paths[0]}",
        "note's versions": f"/versions/{paths[0]}",
        "note at a line": f"/vault/{paths[0]}?line=9&q={words[3]}",
        "editor": f"/edit/{paths[0]}",
        "move or delete": f"/move/{paths[0]}",
        "count of findings": "/tidy/count",
        "tidy": "/tidy",
        "search": f"/search?q={words[3]}+{words[200]}",
        "activity": "/activity",
        "activity of one agent": "/activity?agent=agent-0",
        "undo preview": f"/activity/undo?commit={written.commit}",
        "ledger": "/ledger",
        "timeline": ledger,
        "timeline of one kind, halfway": f"{ledger}?kind=decision&until={options.events // 2}",
        "urgent events": f"{ledger}?urgent=1",
        "event": f"{ledger}/events/{options.events // 2}",
        "evidence": f"{ledger}/evidence/{evidence['evidence_id']}",
        "agents": "/agents",
        "guest page": vault.share(owner, "area-0").guest_url(""),
    }


def measure(vault, url, member, pages, rounds):
    connection = http.client.HTTPConnection(urlsplit(url).netloc)
    connection.request("POST", SignIns(vault).link(vault.owner(), "", member))
    with connection.getresponse() as response:
        headers = {"Cookie": response.headers["set-cookie"].partition(";")[0]}

    def get(path):
        connection.request("GET", path, headers=headers)
        response = connection.getresponse()
        body = response.read()
        assert response.status == 200, (path, response.status)
        return body

    eventually(lambda: b"still being built" not in get(pages["search"]), 600)
    for name, path in pages.items():
        first = timed(lambda path=path: get(path))
        pairs = [(timed(lambda path=path: get(path)), timed(lambda: get("/health"))) for _ in range(rounds)]
        ours, health = map(median_ms, zip(*pairs, strict=True))
        report(f"{member or 'owner'}: {name} (first {first * 1000:,.0f} ms)", ours, health, at_most=AT_MOST)
    connection.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"notes": 10_000, "proposals": 500, "events": 100_000, "writes": 120, "rounds": 50}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    with scratch() as folder:
        vault, pages = build(folder / "vault", options)
        (vault.repository.state_dir / "local.yaml").write_text("rate_limit: {share: 1000000}")
        with http_server(folder / "vault") as server:
            measure(vault, server.url, None, pages, options.rounds)
            # An admin's pages are filtered by a policy, which an owner's are not.
            filtered = {name: pages[name] for name in ("overview", "quarantine", "note", "search", "activity")}
            measure(vault, server.url, "admin", filtered, options.rounds)


if __name__ == "__main__":
    main()
