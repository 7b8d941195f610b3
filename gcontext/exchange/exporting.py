"""A project's pinned lessons and main facts, as a marked block in a file that agents read by themselves."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from gcontext import limits
from gcontext.access.caller import Caller, Role
from gcontext.app import Vault
from gcontext.errors import Conflict, InvalidArgument
from gcontext.facts.highlights import main_facts, pinned_lessons
from gcontext.files import write_atomically
from gcontext.markdown.encoding import decode
from gcontext.markdown.facts import Fact, as_bullet_text, fact_key
from gcontext.markdown.generated import around_block, with_block
from gcontext.markdown.linking import without_code
from gcontext.markdown.outline import outline
from gcontext.names import fold
from gcontext.vault import paths
from gcontext.vault.paths import NotePath
from gcontext.vault.projects import project_folder
from gcontext.vault.view import View

DEFAULT_CHARS, LEAST_CHARS = 4_000, 500
_MARKER_CHARS = 100
_MARKER = re.compile(r"^<!-- gcontext:(begin|end)\b", re.MULTILINE)
# Claude Code and Gemini CLI load any file that is named this way, unless it is in a code span.
_INCLUDE = re.compile(r"(?<![\w`])@[\w~./\\-]*[\w/]")


@dataclass(frozen=True)
class Exported:
    file: str
    project: str | None
    lessons: int
    facts: int
    left_out: int
    changed: bool


def default_file(root: Path) -> Path:
    """AGENTS.md, unless the repository has only a CLAUDE.md, or has the block there already."""
    present = {fold(file.name): file for file in root.iterdir() if file.is_file()}
    files = [present[name] for name in ("agents.md", "claude.md") if name in present]
    marked = (file for file in files if _MARKER.search(decode(file.read_bytes()).text))
    file = next(marked, files[0] if files else root / "AGENTS.md")
    if not file.resolve().is_relative_to(root.resolve()):
        raise InvalidArgument(f"{file} is a link to a file outside this folder", "Name the file with --to FILE.")
    return file


def export(vault: Vault, caller: Caller, file: Path, max_chars: int = DEFAULT_CHARS) -> Exported:
    """Only what a member may read, and that the rest of the file doesn't say already."""
    if not LEAST_CHARS <= max_chars <= limits.REPLY_BYTES:
        raise InvalidArgument(f"--max-chars must be from {LEAST_CHARS} to {limits.REPLY_BYTES:,}", "Or leave it out.")
    target = file.resolve()
    if target.is_relative_to(vault.repository.folder):
        raise InvalidArgument(f"{file} is in the vault", "Run this in the code repository, or pass --to FILE.")
    present = decode(target.read_bytes() if target.exists() else b"")
    if _MARKER.findall(present.text) not in ([], ["begin", "end"]):
        raise Conflict(
            f"the gcontext markers in {file} aren't one `begin` and one `end`, so nothing was changed",
            "Delete the stray one, or the whole block.",
        )
    before, _, after = around_block(present.text)
    view = vault.store.view(replace(caller, role=Role.MEMBER))
    block = _Block(view, max_chars - _MARKER_CHARS, {fact_key(fact.text) for fact in outline(before + after).facts})
    home = project_folder(view)
    lessons = block.take(pinned_lessons(view, home), "Lessons")
    facts = block.take(main_facts(view, home) if home or not caller.project else ())
    text = with_block(present.text, block.text())
    if text != present.text:
        target.parent.mkdir(parents=True, exist_ok=True)
        mode = target.stat().st_mode & 0o777 if target.exists() else 0o644
        write_atomically(target, present.encode(text, str(file)), mode=mode)
    return Exported(str(file), home and paths.name_of(home), lessons, facts, block.left_out, text != present.text)


class _Block:
    """`room` counts two characters for a line's end, as a file from Windows has."""

    def __init__(self, view: View, room: int, said: set[str]) -> None:
        home = project_folder(view)
        title = f"## Memory of {paths.name_of(home) if home else 'the team'}"
        self._head = [title, "", "Written by `gcontext export`. Change it in the vault, not here."]
        self._view, self._room, self._said = view, room - _size(self._head), said
        self._sections: dict[str, list[tuple[int, str]]] = {}
        self.left_out = 0

    def take(self, facts: Iterable[tuple[NotePath, Fact]], heading: str | None = None) -> int:
        """As many as fit, each under `heading` or else its note's title. Returns how many that is."""
        taken = 0
        for path, fact in facts:
            if fact_key(fact.text) in self._said:
                continue
            self._said.add(fact_key(fact.text))
            title = f"### {heading or _inert(self._view.title(*self._view.note(path)))}"
            line = f"- {_inert(fact.text)}"
            cost = _size([line] if title in self._sections else ["", title, "", line])
            if cost > self._room:
                self.left_out += 1
                continue
            self._room, taken = self._room - cost, taken + 1
            self._sections.setdefault(title, []).append((fact.start, line))
        return taken

    def text(self) -> str:
        lines = list(self._head)
        for title, bullets in self._sections.items():
            lines += ["", title, "", *(line for _, line in sorted(bullets))]
        return "\n".join(lines)


def _size(lines: list[str]) -> int:
    return sum(len(line) + 2 for line in lines)


def _inert(text: str) -> str:
    text = as_bullet_text(text)
    for found in reversed(list(_INCLUDE.finditer(without_code(text)))):
        text = f"{text[: found.start()]}`{found[0]}`{text[found.end() :]}"
    return text
