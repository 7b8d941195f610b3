"""The instruction files of Claude Code, Codex, Gemini CLI, Cursor and Copilot."""

import os
import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from gcontext import limits
from gcontext.errors import TooLarge
from gcontext.exchange.memories import Audience, ForeignNote, Memory, note_stem, read_text, source_of
from gcontext.exchange.tidying import tidied, with_fields
from gcontext.git.code import CodeRepository
from gcontext.markdown.header import read_header
from gcontext.markdown.linking import without_code
from gcontext.names import fold, slug
from gcontext.vault import paths

TOOL_FOLDERS = (".claude", ".codex", ".copilot", ".cursor", ".gemini", ".github")
_RULE_FOLDERS = ("rules", "instructions")
# What a download, a copy or an editor adds to a name.
_ADDED = re.compile(r"(?: ?\(\d+\)| copy(?: \d+)?)(?=\.|$)|\.(?:txt|bak)$")
_INCLUDE = re.compile(r"(?<![^\s(])@((?:~/)?(?:[\w./-]|\\ )+\.(?:md|mdc|markdown))(?![\w/-])", re.IGNORECASE)
_INCLUDE_HOPS = 5


class RuleFile(NamedTuple):
    """`spelling` is the file's name as its tool writes it, and `stem` that of its note."""

    tool: str
    spelling: str
    stem: str
    is_personal: bool = False


_NAMED = {
    fold(rules.spelling): rules
    for rules in (
        RuleFile("Claude Code", "CLAUDE.md", "claude-rules"),
        RuleFile("Claude Code", "CLAUDE.local.md", "claude-local-rules", is_personal=True),
        RuleFile("agent instructions", "AGENTS.md", "agents-rules"),
        RuleFile("Codex", "AGENTS.override.md", "agents-override-rules", is_personal=True),
        RuleFile("Gemini CLI", "GEMINI.md", "gemini-rules"),
        RuleFile("Cursor", ".cursorrules", "cursor-rules"),
        RuleFile("Copilot", "copilot-instructions.md", "copilot-rules"),
    )
}


def rules_by_name(file: Path) -> RuleFile | None:
    name, folder = _ADDED.sub("", fold(file.name)), fold(f"/{file.parent.as_posix()}/")
    if known := _NAMED.get(name) or _NAMED.get(f".{name}"):
        return known
    if name.endswith(".instructions.md"):
        return _one_of("Copilot", name, name.removesuffix(".instructions.md"))
    if name.endswith(".mdc") or (name.endswith(".md") and "/.cursor/rules/" in folder):
        return _one_of("Cursor", name, name.rpartition(".")[0])
    if name.endswith(".md") and "/.claude/rules/" in folder:
        return _one_of("Claude Code", name, name[:-3])
    return None


def rules_by_content(file: Path, text: str) -> RuleFile | None:
    """For a file that has lost its name. `text` is tidied."""
    header, name = read_header(text), fold(file.name)
    fields = dict(header.values)
    if "alwaysapply" in fields or "globs" in fields:
        return _one_of("Cursor", name, fold(file.stem))
    if "applyto" in fields:
        return _one_of("Copilot", name, fold(file.stem))
    return _NAMED.get(fold(text[header.end :].partition("\n")[0]).removeprefix("# "))


def _one_of(tool: str, name: str, stem: str) -> RuleFile:
    return RuleFile(tool, name, f"{slug(tool.split()[0])}-{stem}")


def read_rules(file: Path, rules: RuleFile, root: Path, audience: Audience) -> Memory:
    """With the Markdown files under `root` that it takes in by `@path`, to which it then links."""
    code = CodeRepository.around(root) if audience == "repository" else None
    # Teams commit an AGENTS.override.md for the folder of one service.
    if rules.is_personal and not (code and rules.tool == "Codex" and code.tracks(file)):
        audience = "person"
    memory = Memory(file, rules.tool, _label(file, rules, root), audience, [], code=root if code else None)
    waiting, seen = [(file, rules, 0)], {file}
    for current, kind, hops in waiting:
        try:
            text = tidied(read_text(current, limits.CONTENT_BYTES))
        except TooLarge as error:
            if current == file:
                raise
            memory.problems.append(error.cause)
            continue
        for mention in reversed(list(_INCLUDE.finditer(without_code(text)))) if hops < _INCLUDE_HOPS else ():
            other = Path(os.path.normpath(current.parent / os.path.expanduser(mention[1].replace("\\ ", " "))))
            included = rules_by_name(other) or RuleFile(rules.tool, other.name, fold(other.stem))
            if not is_file_under(other, root) or (included.is_personal and memory.audience != "person"):
                continue
            if code and audience == "repository" and code.ignores(other) and not code.ignores(file):
                memory.problems.append(f"{mention[0]}, which git ignores, so it may be private")
                continue
            address = Path(os.path.relpath(other, current.parent)).as_posix()
            text = f"{text[: mention.start()]}[{mention[0]}]({quote(address)}){text[mention.end() :]}"
            waiting += [] if other in seen else [(other, included, hops + 1)]
            seen.add(other)
        memory.notes.append(_note(current, kind, root, text))
    return memory


def is_file_under(file: Path, root: Path) -> bool:
    """Cloned code is data: its links and includes must not pull this machine's other files into a shared vault."""
    return os.path.isfile(file) and file.is_relative_to(root) and file.resolve().is_relative_to(root.resolve())


def _label(file: Path, rules: RuleFile, root: Path) -> str:
    return "/".join([*file.parent.relative_to(root).parts, rules.spelling])


def _note(file: Path, rules: RuleFile, root: Path, text: str) -> ForeignNote:
    label, fields = _label(file, rules, root), dict(read_header(text).values)
    globs = ", ".join(glob for key in ("globs", "applyto", "paths") for glob in fields.get(key, ()))
    # The title is what recall shows above a line, so a rule never arrives without the files that it is for.
    title = f"{paths.name_of(label)}, for {globs}" if globs else label
    text = with_fields(text, {"title": title, "imported_from": source_of(label, rules.tool)})
    return ForeignNote(_name(file, rules, root), text, file)


def _name(file: Path, rules: RuleFile, root: Path) -> str:
    """Each file has a note of its own, or one's rules would get another's source and globs."""
    parts: list[str] = []
    stem, previous = rules.stem, ""
    for folder in map(fold, file.parent.relative_to(root).parts):
        if previous in TOOL_FOLDERS and folder in _RULE_FOLDERS:
            stem = rules.stem.removeprefix(f"{slug(rules.tool.split()[0])}-")
        else:
            parts.append(folder.removeprefix(".") if folder in TOOL_FOLDERS else folder)
        previous = folder
    return "/".join(map(note_stem, [*parts, stem])) + ".md"
