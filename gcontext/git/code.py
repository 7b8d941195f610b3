"""A code repository that someone works in. It is only asked about, through git, so any kind of repository will do."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from gcontext.git.addresses import canonical, local_folder, ssh_aliases
from gcontext.git.plumbing import Git
from gcontext.git.support import locate

IN_REPO_FOLDER = ".memory"
_HOPS = 3
_SOURCE = re.compile(
    r"\.(?:py|pyi|ipynb|[cm]?[jt]sx?|vue|svelte|go|rs|java|kts?|scala|clj|cs|fs|vb|[ch](?:c|pp|xx|h)?|mm?|swift|rb|php"
    r"|exs?|erl|hs|ml|lua|pl|r|jl|dart|zig|nim|sh|ps1|sql|tf|sol)$"
)
# Every code repository has these.
_NO_NOTE = re.compile(
    r"(?:^|/)(?:readme|changelog|contributing|licen[cs]e|security|code_of_conduct|claude|agents|gemini)\.md$"
)


@dataclass(frozen=True)
class CodeRepository:
    root: Path
    git_dir: Path
    common_dir: Path

    @classmethod
    def around(cls, folder: Path) -> "CodeRepository | None":
        """The innermost checkout that holds `folder`."""
        try:
            folder = folder.resolve()
        except OSError:  # the working directory has been deleted
            return None
        for root in (folder, *folder.parents):
            try:
                located = locate(root) if (root / ".git").exists() else None
            except (OSError, UnicodeError):
                continue
            if located:
                return cls(root, *located)
        return None

    @classmethod
    def around_code(cls, folder: Path) -> "CodeRepository | None":
        """From inside a vault that `init --in-repo` made, it is the code that holds the vault."""
        code = cls.around(folder)
        return cls.around(code.root.parent) if code and code.root.name == IN_REPO_FOLDER else code

    @property
    def memory_folder(self) -> Path:
        """Where `init --in-repo` puts the vault. All worktrees share the main one's."""
        return (self.common_dir.parent if self.common_dir.name == ".git" else self.root) / IN_REPO_FOLDER

    def files(self) -> list[str]:
        """Those that it tracks or could add."""
        return list(Git(self.root).files("--cached", "--others", "--exclude-standard"))

    def tracks(self, file: Path) -> bool:
        return bool(Git(self.root).files("--cached", "--", file.relative_to(self.root).as_posix()))

    def ignores(self, file: Path) -> bool:
        """Never one that it tracks."""
        git = Git(self.root, {"GIT_LITERAL_PATHSPECS": "0"})
        return bool(git.value("check-ignore", "--", f"./{file.relative_to(self.root).as_posix()}"))

    def ignore(self, path: str) -> None:
        """In this clone alone. `path` is from its top, and has no wildcard."""
        exclude = self.common_dir / "info" / "exclude"
        exclude.parent.mkdir(exist_ok=True)
        present, rule = exclude.read_bytes() if exclude.exists() else b"", f"/{path}".encode()
        if rule not in present.split():
            exclude.write_bytes(re.sub(rb"(?<=[^\n])\Z", b"\n", present) + rule + b"\n")

    def is_mostly_code(self) -> bool:
        files = [path.lower() for path in self.files() if "/." not in f"/{path}"]
        notes = sum(path.endswith(".md") and not _NO_NOTE.search(path) for path in files)
        return sum(bool(_SOURCE.search(path)) for path in files) > notes

    def own_settings(self, pattern: str) -> list[tuple[str, str]]:
        """Those of its own git config whose keys match."""
        listed = Git(self.root)("config", "--local", "--includes", "-z", "--get-regexp", pattern, check=False)
        entries = (entry.partition("\n") for entry in listed.split("\0")[:-1])
        return [(key, value if has_value else "true") for key, has_value, value in entries]

    def superproject(self) -> "CodeRepository | None":
        outer = self.around(self.root.parent)
        return outer if outer and self.git_dir.is_relative_to(outer.git_dir / "modules") else None

    def remotes(self) -> dict[str, str]:
        """Addresses by name, as git would fetch them, origin first."""
        return _remotes(self.root)

    def addresses(self) -> list[str]:
        """Its remotes in one spelling, origin first. A clone of a folder goes by that folder's remotes too."""
        return list(dict.fromkeys(_addresses(self.root, ssh_aliases(Path.home() / ".ssh" / "config"), _HOPS)))

    def own_address(self) -> str:
        """What its clones on this machine have as their remote."""
        return canonical(str(self.common_dir))

    def first_commit(self) -> str | None:
        return Git(self.root).value("rev-list", "--max-parents=0", "--first-parent", "HEAD", "--") or None

    def holds(self, commits: Collection[str]) -> list[str]:
        """Those of `commits` that it has. Unlike a walk to its first commit, this costs the same for any history."""
        git = Git(self.root, {"GIT_NO_LAZY_FETCH": "1"})
        lines = git("cat-file", "--batch-check", stdin=commits, check=False).splitlines() if commits else []
        return [words[0] for words in map(str.split, lines) if words[1:2] == ["commit"]]


def _remotes(folder: Path) -> dict[str, str]:
    lines = (line.partition("\t") for line in Git(folder).value("remote", "-v").splitlines())
    remotes = {name: rest.rpartition(" (fetch)")[0] for name, _, rest in lines if " (fetch)" in rest}
    return dict(sorted(remotes.items(), key=lambda remote: remote[0] != "origin"))


def _addresses(folder: Path, aliases: dict[str, str], hops: int) -> list[str]:
    found = []
    for address in _remotes(folder).values():
        source = local_folder(address, folder)
        if source is None:
            found.append(canonical(address, aliases))
            continue
        source = source.resolve()
        found += _addresses(source, aliases, hops - 1) if hops and locate(source) else []
        found.append(canonical(str(source)))
    return found
