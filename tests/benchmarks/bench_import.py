"""Peak memory and time of `gcontext import` on a made-up ChatGPT export, against json.load of a tenth of it."""

import argparse
import json
import random
import subprocess
import sys
import time
import zipfile

from gcontext import Vault
from tests.benchmarks.harness import report, scratch, vocabulary
from tests.capture.samples import chatgpt
from tests.support import GCONTEXT

LIMIT_MB = 300


def write_export(file, megabytes):
    """Chats of 4 to 40 turns, mostly replies. One message of the person's in ten states a fact. One chat is 8 MB."""
    rng, words = random.Random(7), vocabulary(5_000)
    replies = [" ".join(rng.choices(words, k=rng.randint(60, 500))) + " é 🙂" for _ in range(500)]

    def said():
        subject = " ".join(rng.choices(words, k=6))
        return f"We use {subject}." if rng.random() < 0.1 else f"How does {subject} work? I tried {rng.choice(words)}."

    size = count = 0
    while size < megabytes * 1_000_000:
        turns = 3_300 if count == 100 else rng.randint(2, 20)
        texts = [text for _ in range(turns) for text in (said(), rng.choice(replies))]
        item = json.dumps(chatgpt(f"{rng.getrandbits(128):032x}", *texts), ensure_ascii=False)
        size += file.write((("," if count else "[") + item).encode())
        count += 1
    file.write(b"]")


# A child's peak starts from its parent's, so a small process stands between this one and the one that is measured.
_MEASURE = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stderr=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024), file=sys.stderr)"""


def measured(command):
    """Its output, its CPU seconds, its wall seconds and its peak memory in MB."""
    started = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", _MEASURE, *command], capture_output=True, check=True)
    cpu, peak = map(float, done.stderr.split())
    return done.stdout, cpu, time.perf_counter() - started, peak / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=500)
    size = parser.parse_args().megabytes
    with scratch() as folder:
        export, tenth = folder / "export.zip", folder / "tenth.json"
        with (
            zipfile.ZipFile(export, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
            archive.open("conversations.json", "w", force_zip64=True) as file,
        ):
            write_export(file, size)
        with tenth.open("wb") as file:
            write_export(file, size / 10)
        Vault.init(folder / "vault")
        *_, loaded = measured([sys.executable, "-c", "import json, sys; json.load(open(sys.argv[1], 'rb'))", tenth])
        peaks = []
        for run in ("first", "second"):
            output, cpu, wall, peak = measured([*GCONTEXT, "--vault", folder / "vault", "import", export, "--json"])
            done = json.loads(output)
            assert not done["skipped"] and bool(done["new_messages"]) == bool(done["proposals"]) == (run == "first")
            print(
                f"{run} import of {size} MB: {wall:.1f} s ({cpu:.1f} s of CPU), peak {peak:.0f} MB, "
                f"{done['conversations']:,} chats, {done['new_messages']:,} new messages, "
                f"{done['facts']:,} facts proposed, {done['waiting']['facts']:,} waiting"
            )
            peaks.append(peak)
        report("Peak memory / json.load of a tenth of the export", max(peaks), loaded, "MB")
        report("Peak memory / the limit", max(peaks), LIMIT_MB, "MB", at_most=1)


if __name__ == "__main__":
    main()
