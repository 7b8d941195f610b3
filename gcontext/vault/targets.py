"""Where a caller may write."""

from gcontext.access.policy import CONNECTIONS, is_within
from gcontext.errors import InvalidPath, NotFound, ReservedPath, clip
from gcontext.names import fold
from gcontext.redaction.secrets_file import SECRETS_FILE
from gcontext.vault import paths
from gcontext.vault.paths import NotePath
from gcontext.vault.view import View

_DEEPEST = 32


def target_of(view: View, path: str) -> NotePath:
    """The real spelling of the note to write, once the caller is known to be allowed there."""
    spelled = view.snapshot.spell(path)
    folder = paths.folder_of(spelled)
    if is_within(fold(spelled), CONNECTIONS) and not _is_gotcha(view, spelled):
        raise ReservedPath(
            "facts can't be saved under connections/, except by an owner in an index.md that is already there",
            "Choose a note in another folder.",
        )
    if not view.policy.allows(spelled) or (view.policy.hides_folders and view.find_folder(folder) is None):
        raise NotFound(
            f"no folder at {clip(paths.folder_of(path)) or 'the root'}, and you can't create one",
            "Choose a folder from get_master_map, or use remember.",
        )
    entry = view.snapshot.entry(spelled)
    if entry and entry.kind != "file":
        raise InvalidPath(f"{spelled} is a {entry.kind}, not a note", "Choose another path.")
    if entry is None:
        paths.check_portable(paths.name_of(spelled) if view.snapshot.entry(folder) else spelled)
        _check_new_folders(view, folder)
    return NotePath(spelled)


def _check_new_folders(view: View, folder: str) -> None:
    """A folder with a file's name would keep that file, such as secrets.env or SOUL.md, from ever being made."""
    if folder.count("/") >= _DEEPEST and view.snapshot.entry(folder) is None:
        raise InvalidPath(f"the path is more than {_DEEPEST} folders deep", "Choose a shorter path.")
    while folder and view.snapshot.entry(folder) is None:
        name = fold(paths.name_of(folder))
        if name.endswith(".md") or name == SECRETS_FILE:
            raise InvalidPath(f"{clip(folder)} is a file's name, not a folder's", "Choose another folder.")
        folder = paths.folder_of(folder)


def _is_gotcha(view: View, path: str) -> bool:
    """An owner's agent may add what it learned to the index.md of a connection."""
    is_index = path.count("/") == 2 and paths.name_of(path) == "index.md"
    return is_index and view.caller.role == "owner" and view.find(path) is not None
