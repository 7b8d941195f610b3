"""Sets of facts that change: notes that are known, and statements that are made later."""

import json
from dataclasses import dataclass
from pathlib import Path

LABELLED = Path(__file__).parents[1] / "labelled_facts"


@dataclass(frozen=True)
class Later:
    """An `update` outdates `old`, and `ask` must then get `says`. A `restatement` repeats `old`; `new` is neither."""

    label: str
    says: str
    old: str | None = None
    ask: str | None = None
    topic: str | None = None
    subject: str | None = None


@dataclass(frozen=True)
class ChangingSet:
    name: str
    notes: dict[str, str]
    later: list[Later]


def labelled(name):
    """`tuning` or `held_out`. The `old` of a `new` statement is the known fact that it stands beside."""
    notes, later, path = {}, [], None
    for line in (LABELLED / f"{name}.txt").read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            path = line[1:-1]
            notes[path] = f"# {Path(path).stem}\n\n"
        elif line and not line.startswith("#"):
            label, topic, old, says, *ask = line.split(" | ")
            notes[path] += f"- {old}\n"
            later.append(Later(label, says, old, next(iter(ask), None), topic, path))
    return ChangingSet(name, notes, later)


def from_folder(folder):
    """One with `notes/` and `later.jsonl`."""
    root = folder / "notes"
    notes = {file.relative_to(root).as_posix(): file.read_text(encoding="utf-8") for file in root.rglob("*.md")}
    rows = map(json.loads, (folder / "later.jsonl").read_text(encoding="utf-8").splitlines())
    return ChangingSet(
        folder.name, notes, [Later(row["label"], row["says"], row.get("old"), row.get("ask")) for row in rows]
    )
