"""The edits that move a folder."""

from gcontext.access.policy import is_within
from gcontext.errors import InvalidArgument, NotFound, clip
from gcontext.markdown.encoding import decode
from gcontext.markdown.generated import hand_written
from gcontext.names import fold
from gcontext.vault import paths
from gcontext.vault.change import Edit, Move
from gcontext.vault.view import View


def folder_move(view: View, folder: str, to: str) -> tuple[str, list[Edit]]:
    """The folder's new path, and the edits. As with `mv`, it goes inside a folder that exists.

    A person moves every file. An agent moves the notes that it may write.
    """
    if (present := view.find_folder(to)) is not None:
        to = paths.join(present, paths.name_of(folder))
    if is_within(fold(to), fold(folder)) or to.lower().endswith(".md"):
        raise InvalidArgument(f"the folder {folder} can't become {clip(to)}", "Name a folder outside it.")
    files = [path for path, _ in view.snapshot.files(folder) if view.policy.allows(path) and _moves(view, path)]
    if not files:
        raise NotFound(f"{folder} has nothing to move", "See get_master_map for the folders.")
    return to, [Move(path, to + path[len(folder) :], mend=True) for path in files]


def _moves(view: View, path: str) -> bool:
    if not view.caller.is_person:
        return paths.is_note(path) and paths.takes_writes(path)
    # An index that nobody has written in is made anew.
    return not paths.is_maintained(path) or bool(hand_written(decode(view.snapshot.read(path) or b"").text).strip())
