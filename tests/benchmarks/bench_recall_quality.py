"""How much of what answers a question one `recall` holds, and whether the current fact comes first.

    python -m tests.benchmarks.bench_recall_quality DATA [--semantic] [--only locomo,changing,help]

DATA holds `locomo-dev` (notes/ and lines.jsonl), `changing-dev` (notes/ and later.jsonl) and `obsidian-help`.

- locomo: the share of a question's evidence lines that the reply holds word for word.
- changing: every later statement is remembered in order. Then, for each update, whether its question gets the new
  fact, and gets it before the old.
- help: a note's `description` is asked of the English notes without their front matter. Is that note in the reply?
"""

import argparse
import json
from pathlib import Path
from statistics import mean

from gcontext import Vault
from tests.benchmarks.bench_search_quality import known_items, notes_in
from tests.benchmarks.harness import scratch
from tests.support import write_files

TUNED_ON = ("conv-26", "conv-41", "conv-42")


def vault_of(folder, notes, semantic):
    write_files(folder, notes)
    vault = Vault.init(folder)
    if semantic:
        (vault.repository.state_dir / "local.yaml").write_text("semantic: true\n")
        vault = Vault(folder)
    vault.searcher.rebuild()
    return vault


def records(file):
    return [json.loads(line) for line in file.read_text("utf-8").splitlines()]


def evidence(vault, data):
    agent, questions = vault.agent(), [item for item in records(data / "lines.jsonl") if item["lines"]]
    for budget in (4_000, 8_000):
        groups, sizes = {}, []
        for item in questions:
            reply = vault.recall(agent, item["query"], max_chars=budget)
            assert len(reply) <= budget
            sizes.append(len(reply))
            paths = {line["path"] for line in item["lines"]}
            tuned = "tuned on" if min(paths).startswith(TUNED_ON) else "held out"
            for group in ("all", tuned, "one note" if len(paths) == 1 else "several notes"):
                groups.setdefault(group, []).append(mean(line["text"] in reply for line in item["lines"]))
        shares = ", ".join(f"{name} {mean(shares):.3f}" for name, shares in sorted(groups.items()))
        print(f"locomo, {budget:,} characters ({mean(sizes):,.0f} used): {shares}", flush=True)


def changes(vault, data):
    agent, later = vault.agent("writer"), records(data / "later.jsonl")
    for item in later:
        vault.remember(agent, item["says"])
    vault.searcher.embed()
    asked = [(item, vault.recall(agent, item["ask"])) for item in later if item["label"] == "update"]
    first = mean(item["says"] in reply.partition(item["old"])[0] for item, reply in asked)
    both = mean(item["says"] in reply and item["old"] in reply for item, reply in asked)
    top = mean(item["says"] in reply.partition("\n- ")[2].partition("\n")[0] for item, reply in asked)
    size = mean(len(reply) for _, reply in asked)
    print(f"changing, {len(asked)}: before the old {first:.3f}, both {both:.3f}, on top {top:.3f}; {size:,.0f} used")


def summaries(vault, asked):
    replies = [(vault.recall(vault.agent(), query), f"## {paths[0]}") for query, paths in asked]
    named, first = (mean(test(*pair) for pair in replies) for test in (str.__contains__, str.startswith))
    print(f"help, {len(asked)} descriptions: the note is in the reply {named:.3f}, and first {first:.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--semantic", action="store_true", help="with the model; needs the semantic extra")
    parser.add_argument("--only", default="locomo,changing,help")
    options = parser.parse_args()
    with scratch() as home:
        for name, measure in (("locomo", evidence), ("changing", changes)):
            if name in options.only:
                data = options.data / f"{name}-dev"
                measure(vault_of(home / name, notes_in(data / "notes"), options.semantic), data)
        if "help" in options.only:
            notes, queries = known_items(options.data / "obsidian-help" / "en")
            summaries(vault_of(home / "help", notes, options.semantic), queries["summary"])


if __name__ == "__main__":
    main()
