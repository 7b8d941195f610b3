"""Committed records under .gcontext/. A file per record, so that two clones never conflict over one."""

import json
import logging
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from gcontext.git.objects import Objects, Snapshot
from gcontext.memo import Memo

logger = logging.getLogger(__name__)
R = TypeVar("R")

RECORDS = ".gcontext"


class Records(Generic[R]):
    """One kind of record. One that can't be parsed counts as absent, so damage never grants anything."""

    def __init__(self, kind: str, parse: Callable[[dict[str, Any]], R]) -> None:
        self.folder = f"{RECORDS}/{kind}"
        self._parse = parse
        self._by_tree: Memo[dict[str, R]] = Memo(4)
        self._by_blob: Memo[R | None] = Memo(20_000)

    def path(self, name: str) -> str:
        return f"{self.folder}/{name.replace('/', '%2F')}.json"

    def all(self, snapshot: Snapshot) -> dict[str, R]:
        """Records by name. Don't change the result."""
        entry = snapshot.entry(self.folder)
        if entry is None or entry.kind != "folder":
            return {}
        return self._by_tree.get(entry.id, lambda: self._read_all(snapshot.objects, entry.id))

    def _read_all(self, objects: Objects, tree: str) -> dict[str, R]:
        files = (entry for entry in objects.entries(tree) if entry.kind == "file" and entry.name.endswith(".json"))
        records = {entry.name[:-5].replace("%2F", "/"): self._read(objects, entry.id, entry.name) for entry in files}
        return {name: record for name, record in records.items() if record is not None}

    def _read(self, objects: Objects, blob: str, name: str) -> R | None:
        def parse() -> R | None:
            try:
                return self._parse(json.loads(objects.blob(blob)))
            except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
                logger.warning("%s/%s is not a valid record and is ignored", self.folder, name)
                return None

        return self._by_blob.get(blob, parse)
