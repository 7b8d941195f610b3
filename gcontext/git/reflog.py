"""Where a branch has been."""

from pathlib import Path
from typing import NamedTuple

from gcontext.git.refs import OUR_MOVE


class ReflogEntry(NamedTuple):
    commit: str
    is_ours: bool
    came_from: str


def visits(common_dir: Path, ref: str) -> list[ReflogEntry]:
    """Oldest first. The file is read directly, as git won't show it for a ref that is damaged."""
    try:
        lines = (common_dir / "logs" / ref).read_text(encoding="utf-8", errors="replace").split("\n")
    except OSError:
        return []
    entries = ((line.split(" ", 2), line.partition("\t")[2]) for line in lines)
    return [ReflogEntry(ids[1], said == OUR_MOVE, ids[0]) for ids, said in entries if len(ids) == 3 and _is_id(ids[1])]


def our_commits(common_dir: Path, ref: str, tip: str) -> list[str]:
    """Those that gcontext moved the branch to. The log is written first, so a kill can leave a move that never was."""
    logged = visits(common_dir, ref)
    stood_at = [*(visit.came_from for visit in logged), tip][1:]
    made = (visit for visit, after in zip(logged, stood_at, strict=True) if after != visit.came_from)
    return list(dict.fromkeys(visit.commit for visit in made if visit.is_ours))


def _is_id(word: str) -> bool:
    return len(word) == 40 and not word.strip("0123456789abcdef") and word != "0" * 40
