"""A gcontext.yaml that is saved but not committed closes folders at once. It opens none until it is committed."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gcontext.access.caller import Role
from gcontext.access.policy import least_reader, restrictions
from gcontext.files import Fresh
from gcontext.git.repository import Repository
from gcontext.markdown.encoding import decode
from gcontext.names import fold
from gcontext.settings.shared import SETTINGS_FILE, Settings, parse_settings
from gcontext.yamltext import YamlProblem

_MOST_BYTES = 1 << 20
_SECTION = re.compile(r"^\w+[ \t]*:(?![ \t]*\{?[ \t]*(?:read|admin|owner))", re.MULTILINE)
# What may be meant as a folder's entry in a file that doesn't parse: a name before `{`, `read` or a role.
_ENTRY = re.compile(
    r"""(?:^|[{,])[ \t-]*["']?([^\s:{},"'#][^\n:{},"']{0,200}?)["']?"""
    r"""(?=[ \t]*:?\s{0,80}\{|[ \t]*:?\s{1,80}(?:re?a?e?d\b|admin|owner)|[ \t]*:[ \t]*\r?$)""",
    re.MULTILINE,
)


class SavedPolicy(NamedTuple):
    """With a `problem`, `needed` is a guess: each folder that the file seems to name is for owners."""

    needed: Mapping[str, Role]
    problem: YamlProblem | None = None


def saved_policy(root: Path) -> SavedPolicy:
    data = None
    with suppress(OSError), open(root / SETTINGS_FILE, "rb") as file:
        data = file.read(_MOST_BYTES + 1)
    try:
        return SavedPolicy({} if data is None else restrictions(parse_settings(data)))
    except YamlProblem as problem:
        text = _SECTION.sub("", decode(data or b"").text)
        names = (name.removeprefix("./").strip("/") for name in _ENTRY.findall(text))
        return SavedPolicy({fold(name): Role.OWNER for name in names if name}, problem)


class UncommittedPolicy:
    def __init__(self, repository: Repository, ref: str) -> None:
        self._repository, self._ref = repository, ref
        root = repository.root
        self._saved = Fresh([root / SETTINGS_FILE], lambda: saved_policy(root)) if root else None

    def tightening(self, committed: Settings) -> dict[str, Role]:
        """What the checkout's file closes and `committed` doesn't."""
        saved = self._saved.get() if self._saved else SavedPolicy({})
        stated = restrictions(committed)
        tighter = {
            path: role
            for path, role in saved.needed.items()
            if role.rank > least_reader(stated, path).rank and not (saved.problem and path in committed.folders)
        }
        checkout = self._repository.checkout_of(self._ref) if tighter else None
        return tighter if checkout and checkout.root == self._repository.root else {}
