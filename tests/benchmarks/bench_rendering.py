"""Renders every note of an Obsidian vault as the console does, and counts the syntax that is left showing.

Code and math are left out of the count. Each kind is followed by a few of its notes, to be looked at.
"""

import argparse
import html
import re
import shutil
import time
from pathlib import Path

from gcontext import Vault
from gcontext.console.prose import Prose
from gcontext.console.sheets import Sheets
from tests.benchmarks.harness import scratch

RAW = {
    "wikilink or embed": r"\[\[[^\]\n]+\]\]",
    "callout": r"\[!\w+\]",
    "footnote": r"\[\^[^\]]+\]|\^\[",
    "highlight": r"==[^\s=][^=\n]*==",
    "comment": r"%%|<!--",
    "math": r"\$\$|\$[^\s$\d][^$\n]*[^\s$]\$(?!\d)",
    "block id": r"(?m)(?:^|\s)\^[A-Za-z0-9-]+\s*$",
    "line break": r"<br ?/?>",
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    with scratch() as folder:
        shutil.copytree(parser.parse_args().folder, folder / "vault", ignore=shutil.ignore_patterns(".git"))
        vault = Vault.init(folder / "vault")
        view, found, times, embeds = vault.store.view(vault.owner()), {kind: {} for kind in RAW}, [], 0
        for path, entry in view.walk():
            start, sheets = time.perf_counter(), Sheets(view.notes.text(path, entry))
            prose = Prose(vault, view, path, lambda address, **_: address)
            page = "".join(prose.page(sheets, number) for number in range(len(sheets.pages)))
            times.append(time.perf_counter() - start)
            embeds += page.count('class="embed"')
            assert not re.search(r'<[^<>]* src="(?!/files/)', page), path
            text = html.unescape(re.sub(r"<(code|math)\b.*?</\1>|<.*?>", "\0", page, flags=re.DOTALL))
            for kind, pattern in RAW.items():
                if match := re.search(pattern, text.replace("\0\n", "\n")):
                    found[kind][path] = match.string[max(0, match.start() - 30) : match.end() + 30][:160]
    print(f"{len(times):,} notes, {embeds:,} embeds; median {sorted(times)[len(times) // 2] * 1000:.1f} ms a note")
    for kind, notes in found.items():
        print(f"{kind}: {len(notes)}", *(f"\n    {path}: {text!r}" for path, text in [*notes.items()][:6]))


if __name__ == "__main__":
    main()
