"""The error for a repository that has lost something."""

from gcontext.errors import GcontextError


class Damaged(GcontextError):
    """An object, a ref or the index is missing or corrupt."""

    code = "damaged"

    def __init__(self, cause: str, hint: str = "Run `gcontext verify --repair`.") -> None:
        super().__init__(cause, hint)
