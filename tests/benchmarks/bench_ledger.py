"""The ledger under many writers, beside SQLite, and as it grows. Every write is flushed to disk.

Run it with: python -m tests.benchmarks.bench_ledger [--only many,long,storage,memory]
"""

import argparse
import itertools
import json
import random
import sqlite3
import statistics
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from gcontext import clock
from gcontext.git.message import GCONTEXT, Message
from gcontext.git.upkeep import repack, repack_if_due
from gcontext.ledger import Draft, Ledger, layout
from gcontext.ledger.model import json_line
from tests.benchmarks.harness import median_ms, report, scratch, timed, vocabulary
from tests.support import git

WORDS = vocabulary(5_000)
WEIGHTS = list(itertools.accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))
RNG = random.Random(4)
# Each makes a stored line of about 300 bytes: made-up prose, and an id that doesn't compress.
PAYLOADS = [
    {"trace": RNG.randbytes(8).hex(), "text": " ".join(RNG.choices(WORDS, cum_weights=WEIGHTS, k=40))[:158]}
    for _ in range(20_000)
]
NUMBERS = itertools.count()


def payload():
    return PAYLOADS[next(NUMBERS) % len(PAYLOADS)]


def new_context(ledger):
    opened = ledger.open_context(title="Benchmark")
    return ledger.join(opened["context_id"], opened["context_token"])


def appender(participant):
    return lambda: participant.append("finding", payload())


def interleaved(rounds, *works):
    """Each one's median time in ms."""
    times = [[timed(work) for work in works] for _ in range(rounds)]
    return [median_ms(column) for column in zip(*times, strict=True)]


def rate(write, writers, seconds):
    """Writes a second, by threads that each wait for one write before making the next."""
    start = threading.Barrier(writers + 1)

    def writer():
        start.wait()
        deadline, count = time.perf_counter() + seconds, 0
        while time.perf_counter() < deadline:
            write()
            count += 1
        return count

    with ThreadPoolExecutor(writers) as pool:
        counts = [pool.submit(writer) for _ in range(writers)]
        start.wait()
        started = time.perf_counter()
        return sum(count.result() for count in counts) / (time.perf_counter() - started)


def many(folder, options):
    append = appender(new_context(Ledger.open(folder / "many")))
    with closing(sqlite3.connect(folder / "events.db", isolation_level=None, check_same_thread=False)) as database:
        database.execute("PRAGMA journal_mode=WAL")
        database.execute("PRAGMA synchronous=FULL")
        database.execute("CREATE TABLE events (seq INTEGER PRIMARY KEY, body TEXT)")
        turn = threading.Lock()  # quicker than a connection each, which would back off and sleep

        def insert():
            body = json.dumps(payload())
            with turn:
                database.execute("INSERT INTO events (body) VALUES (?)", [body])

        runs = [[rate(append, 1, 1), rate(append, 32, 1), rate(insert, 32, 0.5)] for _ in range(options.rounds)]
    alone, together, sqlite = map(statistics.median, zip(*runs, strict=True))
    report("32 writers / one writer", together, alone, "events/s", at_least=15)
    report("32 writers / SQLite (WAL, FULL, a commit per event)", together, sqlite, "events/s")


def fill(ledger, participant, total):
    """Lay events down as the store does, but 5,000 to a commit."""
    context_id = participant.context_id
    while (timeline := ledger.branches.timeline(context_id)).context.max_seq < total:
        events = []
        for seq in range(timeline.tail.end, min(total + 1, timeline.tail.end + 5_000)):
            fields = {"producer_id": "main", "kind": "finding", "payload": payload(), "urgent": seq % 100 == 0}
            body = json_line({**fields, "dedup_key": f"filled-{seq}"})
            events.append(Draft(1, "main", "finding", False, (), (), body).as_event(seq, clock.iso()))
        edits = {layout.segment_path(first): data for first, data in timeline.files_with(events).items()}
        ledger.repository.transact(
            layout.BRANCHES + context_id,
            lambda transaction, edits=edits: transaction.commit(edits, Message("Fill"), GCONTEXT),
            lock=layout.lock_name(context_id),
        )


def long(folder, options):
    sizes = options.events, 1_000
    writers, readers = [], []
    for size in sizes:
        ledger = Ledger.open(folder / f"long-{size}")
        writers.append(new_context(ledger))
        fill(ledger, writers[-1], size)
        repack(ledger.repository)
        # A ledger of its own, so that it finds each new event as another process would.
        token = writers[-1].refresh()
        readers.append(Ledger.open(ledger.repository.folder).join(token["context_id"], token["context_token"]))
    cursors = list(sizes)

    def append(side):
        cursors[side] = writers[side].append("finding", payload(), dedup_key=f"key-{next(NUMBERS)}")["seq"]

    def pull(side):
        assert len(readers[side].pull(cursors[side] - 20)["events"]) == 20

    # Each pull follows its own append, so that both sides meet the caches as a flush leaves them.
    works = [lambda work=work, side=side: work(side) for side in (0, 1) for work in (append, pull)]
    first = timed(works[0])
    times = interleaved(400, *works)  # two segments' worth, since the cost varies as one fills
    report(f"Append with a dedup key at {sizes[0]:,} events / at 1,000", *times[::2], at_most=1.5)
    report(f"Tail pull at {sizes[0]:,} events / at 1,000", *times[1::2], at_most=1.5)
    print(f"  Building the disposable index from nothing, once: {first:.2f} s")


def storage(folder, options):
    ledger = Ledger.open(folder / "storage")
    participant = new_context(ledger)
    for number in range(options.commits):
        participant.append("finding", payload())
        if number % 1_000 == 999:
            repack_if_due(ledger.repository)
    repack_if_due(ledger.repository, time.time() + 60)  # as a server does once things are quiet
    listing = git(ledger.repository.folder, "ls-tree", "-rl", f"ledger/{participant.context_id}", "events")
    raw = sum(int(line.split()[3]) for line in listing.splitlines())
    files = [file for file in ledger.repository.common_dir.rglob("*") if file.is_file() and file.suffix != ".sample"]
    name = f"All of .git after upkeep / raw JSONL ({raw // options.commits} B events)"
    report(name, sum(file.stat().st_size for file in files) / 1024, raw / 1024, "KiB", at_most=2)


_MEMORY = """
import sys
from gcontext.ledger import Ledger
ledger = Ledger.open(sys.argv[1])
for number in range(1, int(sys.argv[2]) + 1):
    opened = ledger.open_context()
    participant = ledger.join(opened["context_id"], opened["context_token"])
    participant.append("finding", f"{number:020}" * 1500, dedup_key="first")
    participant.pull()
    if number in (int(sys.argv[2]) // 10, int(sys.argv[2])):
        print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmRSS")))
"""


def memory(folder, options):
    command = [sys.executable, "-c", _MEMORY, folder / "memory", str(options.contexts)]
    early, late = (int(kib) / 1024 for kib in subprocess.check_output(command).split())
    name = f"Memory at {options.contexts:,} contexts of 30 KB / at {options.contexts // 10:,}"
    report(name, late, early, "MiB", at_most=1.2)


def main():
    parts = {part.__name__: part for part in (many, long, storage, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default=",".join(parts))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--events", type=int, default=100_000, help="in the long context")
    parser.add_argument("--commits", type=int, default=3_000, help="for the storage figure")
    parser.add_argument("--contexts", type=int, default=1_000)
    options = parser.parse_args()
    with scratch() as folder:
        for name in options.only.split(","):
            parts[name](folder, options)


if __name__ == "__main__":
    main()
