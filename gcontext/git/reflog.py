"""Where a branch has been."""

from pathlib import Path
from typing import NamedTuple

from gcontext.git.refs import OUR_MOVE


class Visit(NamedTuple):
    commit: str
    is_ours: bool


def visits(common_dir: Path, ref: str) -> list[Visit]:
    """Oldest first. The file is read directly, as git won't show it for a ref that is damaged."""
    try:
        lines = (common_dir / "logs" / ref).read_text(encoding="utf-8", errors="replace").split("\n")
    except OSError:
        return []
    entries = ((line.split(" ", 2), line.partition("\t")[2]) for line in lines)
    return [Visit(ids[1], said == OUR_MOVE) for ids, said in entries if len(ids) == 3 and _is_id(ids[1])]


def _is_id(word: str) -> bool:
    return len(word) == 40 and not word.strip("0123456789abcdef") and word != "0" * 40
