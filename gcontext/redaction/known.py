"""What one vault adds to the rules: values that are secrets there, and matches that are none."""

import hashlib
from collections.abc import Collection, Iterable

ALLOWED_FOLDER = ".gcontext/allowed"
ALLOW_HINT = "If it is no secret, an owner can let it through with `gcontext allow`."


def match_hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


class Known(tuple[str, ...]):
    """The values of secrets.env, with the hashes of the allowed matches. Caches of redacted text are keyed by it."""

    allowed: frozenset[str]

    def __new__(cls, values: Iterable[str] = (), allowed: frozenset[str] = frozenset()) -> "Known":
        known = super().__new__(cls, values)
        known.allowed = allowed
        return known

    def __eq__(self, other: object) -> bool:
        return super().__eq__(other) is True and self.allowed == getattr(other, "allowed", frozenset())

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return super().__hash__()


def allowed_by(known: Collection[str]) -> frozenset[str]:
    return known.allowed if isinstance(known, Known) else frozenset()
