"""A first index build beside stock Whoosh on the same notes, then searches without the MCP layer.

    python -m tests.benchmarks.bench_index [--notes 10000] [--no-baseline]

gcontext's time includes reading each note from git and redacting it. Stock Whoosh is handed the texts, and uses its
stemming analyser with an unbounded cache and 256 MB for sorting.
"""

import argparse
import random
import time

from gcontext import Vault
from tests.benchmarks.harness import median_ms, p95_ms, report, scratch, timed, write_notes


def stock_build(folder, texts):
    from whoosh import analysis, fields, index

    folder.mkdir()
    schema = fields.Schema(path=fields.ID(stored=True), text=fields.TEXT(analysis.StemmingAnalyzer(cachesize=-1)))
    with index.create_in(folder, schema).writer(limitmb=256) as writer:
        for path, text in texts.items():
            writer.add_document(path=path, text=text)


def seconds(work):
    """On the clock, and of CPU, which a busy machine distorts less."""
    started = time.process_time()
    return timed(work), time.process_time() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--notes", type=int, default=10_000)
    parser.add_argument("--searches", type=int, default=300)
    parser.add_argument("--no-baseline", action="store_true")
    options = parser.parse_args()
    with scratch() as home:
        paths = write_notes(home / "vault", options.notes)
        texts = {path: (home / "vault" / path).read_text() for path in paths}
        vault = Vault.init(home / "vault")
        builds = [seconds(vault.searcher.catch_up)]
        if options.no_baseline:
            print(f"First build of {options.notes:,} notes: {builds[0][0]:.2f} s, {builds[0][1]:.2f} s of CPU")
        else:
            stock = seconds(lambda: stock_build(home / "stock", texts))
            builds.append(seconds(vault.searcher.rebuild))
            for unit, theirs, *ours in zip(("s", "s of CPU"), stock, *builds, strict=True):
                report(f"Stock Whoosh / our slower build, {options.notes:,} notes", theirs, max(ours), unit, at_least=2)
        size = sum(file.stat().st_size for file in (vault.repository.state_dir / "index").iterdir())
        print(f"Index: {size / 1e6:.1f} MB for {sum(map(len, texts.values())) / 1e6:.1f} MB of notes")

        rng, vault = random.Random(0), Vault(home / "vault")
        agent = vault.agent()
        print(f"First search, which opens the index: {timed(lambda: vault.search(agent, 'first')) * 1000:.0f} ms")
        searches = []
        for _ in range(options.searches):
            query = " ".join(rng.sample(texts[rng.choice(paths)].split(), rng.randint(2, 8)))
            started = time.perf_counter()
            found = vault.search(agent, query)
            searches.append(time.perf_counter() - started)
            assert found.results
        print(
            f"Search for 2 to 8 words, never repeated: p50 {median_ms(searches):.2f} ms, p95 {p95_ms(searches):.2f} ms"
        )

        writes, found_after = [], []
        for number in range(40):
            path, word = rng.choice(paths), f"marker{number}x"
            writes.append(timed(lambda path=path, word=word: vault.propose(agent, path, [f"A fact about {word}."])))
            started = time.perf_counter()
            assert vault.search(agent, word).results[0].path == path
            found_after.append(writes[-1] + time.perf_counter() - started)
        report("Write and find it / write", median_ms(found_after), median_ms(writes), at_most=5)


if __name__ == "__main__":
    main()
