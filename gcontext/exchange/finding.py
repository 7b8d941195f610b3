"""Finding other tools' memory: under a path, or wherever the tools keep it for a repository and a person."""

import json
import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from gcontext import limits
from gcontext.errors import GcontextError, TooLarge
from gcontext.exchange.memories import Audience, Memory, read_text
from gcontext.exchange.note_folders import AUTO_MEMORY, BASIC_MEMORY, NoteKeeper, keeper_of, read_notes
from gcontext.exchange.records import read_records
from gcontext.exchange.rule_files import TOOL_FOLDERS, is_file_under, read_rules, rules_by_content, rules_by_name
from gcontext.exchange.tidying import tidied
from gcontext.git.code import CodeRepository
from gcontext.names import fold
from gcontext.settings.shared import SETTINGS_FILE

KNOWN = """\
  CLAUDE.md, AGENTS.md or GEMINI.md, and .claude/rules/
  Cursor's .cursorrules and .mdc rules
  Copilot's copilot-instructions.md and *.instructions.md
  Claude Code's auto-memory folder
  the MCP memory server's memory.jsonl
  a basic-memory folder
  a mem0 export, as JSON or as OpenMemory's zip
  a ChatGPT or Claude export's zip or conversations.json, or Claude Code's transcripts under ~/.claude/projects"""
_NOT_ONES_OWN = {"node_modules", "vendor", "third_party", "site-packages", "venv"}
_SAMPLED_NOTES = 200


class MemoryFinder:
    """What can't be read in a folder goes in `problems`, and the rest is still found."""

    def __init__(self, home: Path, environ: Mapping[str, str]) -> None:
        self.problems: list[str] = []
        self._home = home
        self._environ = environ
        self._claude = Path(environ.get("CLAUDE_CONFIG_DIR") or home / ".claude")
        self._settings = (
            self._claude,
            Path(environ.get("CODEX_HOME") or home / ".codex"),
            Path(environ.get("GEMINI_CLI_HOME") or home) / ".gemini",
            home / ".copilot",
        )

    def under(self, path: Path) -> list[Memory]:
        """Empty if it holds none. A file that is named may lie anywhere, and be called anything."""
        path = path.absolute().parent.resolve() / path.name if path.is_file() else path.resolve()
        if path.is_file():
            return [memory] if (memory := self._file(path)) else []
        return _distinct(self._folder(path)) if path.is_dir() else []

    def around(self, folder: Path) -> list[Memory]:
        """That of the repository around `folder`, and then the person's."""
        code = CodeRepository.around_code(folder)
        root = code.root if code else folder.resolve()
        shared = {root / name for name in code.files()} if code else set()
        near = [*shared, *root.iterdir(), *_walk_tool_folders(root)]
        rules = () if (root / SETTINGS_FILE).exists() else self._rules(near, root)
        # What git ignores, the person has kept from their team.
        found = [replace(item, audience="person") if code and item.path not in shared else item for item in rules]
        found += self._auto_memory(root, code)
        for settings in filter(Path.is_dir, self._settings):
            files = [*settings.iterdir(), *_walk(settings / "rules"), *_walk(settings / "instructions")]
            found += self._each(partial(self._file, file) for file in sorted(files) if _is_rules(file))
        for kept in self._basic_memory_folders():
            found += self._notes(kept, BASIC_MEMORY)
        graphs = [root / "memory.jsonl", *self._graph_files(root)]
        found += self._each(partial(read_records, file) for file in dict.fromkeys(graphs) if os.path.isfile(file))
        return _distinct(found)

    def _auto_memory(self, root: Path, code: CodeRepository | None) -> Iterator[Memory]:
        """Claude Code keeps one for a repository, by the path of its main worktree, unless it is told where."""
        for start in dict.fromkeys([code.memory_folder.parent if code else root, root]):
            name = re.sub("[^A-Za-z0-9]", "-", unicodedata.normalize("NFC", str(start)))
            for memory in self._notes(self._claude / "projects" / name / "memory", AUTO_MEMORY):
                yield replace(memory, code=root if code else None)
        if isinstance(moved := _setting(self._claude / "settings.json", "autoMemoryDirectory"), str):
            folder = Path(os.path.expanduser(moved))
            yield from self._notes(folder, AUTO_MEMORY) if folder.is_absolute() else ()

    def _file(self, file: Path, within: Path | None = None) -> Memory | None:
        if memory := read_records(file):
            return memory
        text = _head(file)
        if rules := rules_by_name(file) or rules_by_content(file, text):
            return read_rules(file, rules, *self._place_of(file, within))
        keeper = keeper_of(file, text)
        return keeper and read_notes(file, [file], keeper)

    def _place_of(self, file: Path, within: Path | None) -> tuple[Path, Audience]:
        """`within` is the folder that was searched. A tool's own folder is often a link into a person's dotfiles."""
        for settings in (*self._settings, *map(Path.resolve, self._settings)):
            if file.is_relative_to(settings):
                return settings, "person"
        if code := CodeRepository.around(file.parent):
            return code.root, "repository"
        top = next((part.parent for part in file.parents if part.name in TOOL_FOLDERS), file.parent)
        return within if within and top.is_relative_to(within) else top, "machine"

    def _folder(self, folder: Path) -> Iterator[Memory]:
        if (folder / SETTINGS_FILE).exists():  # a vault's AGENTS.md and .cursorrules are generated
            return
        code = CodeRepository.around(folder)
        is_code = code is not None and code.root == folder and code.is_mostly_code()
        files = [folder / name for name in code.files()] if code and is_code else list(_walk(folder))
        yield from self._rules(files, folder)
        near = (file for file in sorted(files) if file.parent == folder and fold(file.suffix) in (".json", ".jsonl"))
        yield from self._each(partial(read_records, file) for file in near if is_file_under(file, folder))
        if is_code:
            return
        # Only its own auto memory: ~/.claude/projects holds that of every repository.
        for kept in (folder, folder / "memory"):
            if any(keeper_of(file, _head(file)) is AUTO_MEMORY for file in _markdown(files) if file.parent == kept):
                yield from self._notes(kept, AUTO_MEMORY)
                return
        if any(keeper_of(file, _head(file)) is BASIC_MEMORY for file in _markdown(files)[:_SAMPLED_NOTES]):
            yield from self._notes(folder, BASIC_MEMORY)

    def _rules(self, files: Iterable[Path], root: Path) -> Iterator[Memory]:
        own = (file for file in files if not _NOT_ONES_OWN.intersection(file.relative_to(root).parts))
        found = sorted(
            {file for file in own if _is_rules(file) and is_file_under(file, root)},
            key=lambda file: (file.is_symlink(), len(file.parts), fold(str(file))),
        )
        return self._each(partial(self._file, file, root) for file in found)

    def _notes(self, folder: Path, keeper: NoteKeeper) -> Iterator[Memory]:
        files = [file for file in _markdown(_walk(folder)) if is_file_under(file, folder) and not rules_by_name(file)]
        return self._each([partial(read_notes, folder, files, keeper)] if files else [])

    def _each(self, readers: Iterable[Callable[[], Memory | None]]) -> Iterator[Memory]:
        for read in readers:
            try:
                yield from filter(None, [read()])
            except GcontextError as error:
                self.problems.append(error.cause)
            except OSError as error:
                self.problems.append(f"{error.filename}, which can't be read: {error.strerror}")

    def _basic_memory_folders(self) -> list[Path]:
        settings = Path(self._environ.get("BASIC_MEMORY_CONFIG_DIR") or self._home / ".basic-memory") / "config.json"
        named = [item.get("path") if isinstance(item, dict) else item for item in _table(settings, "projects").values()]
        default = self._environ.get("BASIC_MEMORY_HOME") or self._home / "basic-memory"
        return [Path(folder).expanduser() for folder in named if isinstance(folder, str)] or [Path(default)]

    def _graph_files(self, root: Path) -> Iterator[Path]:
        """The memory server's file is wherever a client's settings put it."""
        settings = (
            root / ".mcp.json",
            root / ".cursor/mcp.json",
            self._home / ".claude.json",
            self._home / ".cursor/mcp.json",
        )
        servers = (server for file in settings for server in _table(file, "mcpServers").values())
        for variables in (self._environ, *(server.get("env") for server in servers if isinstance(server, dict))):
            if isinstance(variables, Mapping) and isinstance(named := variables.get("MEMORY_FILE_PATH"), str):
                yield root / os.path.expanduser(named)


def _setting(file: Path, key: str) -> object:
    with suppress(OSError, ValueError, LookupError, TypeError, TooLarge):
        return json.loads(read_text(file, 16 * limits.MIB))[key]
    return None


def _table(file: Path, key: str) -> dict[str, object]:
    return table if isinstance(table := _setting(file, key), dict) else {}


def _is_rules(file: Path) -> bool:
    return rules_by_name(file) is not None and os.path.isfile(file)


def _markdown(files: Iterable[Path]) -> list[Path]:
    return sorted(file for file in files if fold(file.suffix) == ".md")


def _head(file: Path) -> str:
    """Enough to tell what it is."""
    with suppress(OSError, TooLarge):
        return tidied(read_text(file, limits.CONTENT_BYTES)[: 8 * limits.KIB]) if file.is_file() else ""
    return ""


def _walk(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name in TOOL_FOLDERS or not (name[0] == "." or name in _NOT_ONES_OWN)]
        yield from (Path(parent, name) for name in names if not name.startswith("._"))


def _walk_tool_folders(root: Path) -> Iterator[Path]:
    yield root / ".claude/CLAUDE.md"
    for inside in (".claude/rules", ".cursor/rules", ".github"):
        yield from _walk(root / inside)


def _distinct(found: Iterable[Memory]) -> list[Memory]:
    """CLAUDE.md is often a link to AGENTS.md."""
    firsts: dict[Path, Memory] = {}
    for memory in found:
        firsts.setdefault(memory.path.resolve(), memory)
    return list(firsts.values())
