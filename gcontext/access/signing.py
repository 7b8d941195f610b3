"""The one signing mechanism, for API tokens, links, context tokens and console sign-ins.

A token is `gctx_<claims>.<HMAC-SHA256>`, both in base64url. The claims name the key, and the purpose is signed
too, so a token made for one use is worthless for another.
"""

import base64
import hashlib
import hmac
import json
import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gcontext import clock
from gcontext.errors import InvalidArgument, NotFound, clip
from gcontext.files import Fresh, json_bytes, read_json, write_atomically
from gcontext.git.repository import Repository
from gcontext.settings.local import LocalSettings

PREFIX = "gctx_"
_LONGEST_TOKEN = 4_096
_SHORTEST_KEY = 16
KEY_VARIABLES = ("GCONTEXT_HMAC_SECRET", "SHARED_CONTEXT_HMAC_SECRET")
PREVIOUS_KEY_VARIABLE = "GCONTEXT_HMAC_SECRET_PREV"


@dataclass(frozen=True)
class Key:
    id: str
    secret: bytes

    @classmethod
    def of(cls, secret: str) -> "Key":
        raw = secret.encode(errors="surrogateescape")
        return cls(hmac.new(raw, b"key id", hashlib.sha256).hexdigest()[:8], raw)

    def mac(self, purpose: str, data: bytes) -> str:
        return _encode(hmac.digest(self.secret, purpose.encode() + b"\0" + data, "sha256"))


def _encode(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


class Keyring:
    """The newest key signs. Older ones go on verifying until they are retired."""

    def __init__(self, repository: Repository, local: LocalSettings, environ: Mapping[str, str]) -> None:
        self._repository = repository
        self._file = repository.state_dir / "keys.json"
        self._stored = Fresh([self._file], lambda: [Key.of(secret) for secret in self._read()])
        self._begun = Fresh([self._file], lambda: dict(read_json(self._file).get("begun", {})))
        self._local = local
        self._environ = environ
        named = [local.hmac_secret_env] if local.hmac_secret_env else [n for n in KEY_VARIABLES if environ.get(n)]
        self._variable = named[0] if named else None

    def keys(self) -> list[Key]:
        """Every key that verifies, the signing key first."""
        previous_variable = self._local.prev_secret_env or PREVIOUS_KEY_VARIABLE
        previous = [self._from_variable(previous_variable)] if self._environ.get(previous_variable) else []
        if self._variable:
            return [self._from_variable(self._variable), *previous, *self._stored.get()]
        if not self._stored.get():
            with self._repository.lock("keys"):
                self._write(self._read() or [secrets.token_urlsafe(32)])
        return [*self._stored.get(), *previous]

    def holds(self, key_id: str | None, signed_at: str) -> bool:
        """Whether a key still verifies. Early records don't name theirs, but it was one that had begun by then."""
        if key_id:
            return any(key.id == key_id for key in self.keys())
        return any(self._begun.get().get(key.id, "") <= signed_at for key in self.keys())

    def sign(self, purpose: str, claims: Mapping[str, Any], expires: float) -> str:
        key = self.keys()[0]
        body = _encode(json.dumps({**claims, "k": key.id, "x": int(expires)}, separators=(",", ":")).encode())
        return f"{PREFIX}{body}.{key.mac(purpose, body.encode())}"

    def verify(self, purpose: str, token: str) -> dict[str, Any] | None:
        """The claims of a genuine token that has not expired; `x` is its expiry. None for anything else."""
        if not (token.startswith(PREFIX) and token.isascii() and len(token) <= _LONGEST_TOKEN):
            return None
        body, _, signature = token.removeprefix(PREFIX).partition(".")
        # Nothing is parsed until the signature holds. A node has few keys, so trying each costs little.
        if not any(hmac.compare_digest(key.mac(purpose, body.encode()), signature) for key in self.keys()):
            return None
        claims: dict[str, Any] = json.loads(base64.urlsafe_b64decode(body + "=="))
        return claims if claims["x"] > time.time() else None

    def rotate(self) -> str:
        """Start signing with a new key, and return its id."""
        if self._variable:
            previous = self._local.prev_secret_env or PREVIOUS_KEY_VARIABLE
            raise InvalidArgument(
                f"the signing key comes from {self._variable}, which gcontext can't change",
                f"Move its value to {previous}, give {self._variable} a new one, and restart each node in turn.",
            )
        with self._repository.lock("keys"):
            new = secrets.token_urlsafe(32)
            self._write([new, *self._read()], {Key.of(new).id: clock.iso()})
        return self.keys()[0].id

    def retire(self, key_id: str | None = None) -> list[str]:
        """Forget one old key, or all of them. Whatever they signed stops working. Returns their ids."""
        current = self.keys()[0].id
        with self._repository.lock("keys"):
            stored = {Key.of(secret).id: secret for secret in self._read()}
            retired = [old for old in stored if old != current and key_id in (None, old)]
            if key_id == current:
                raise InvalidArgument(f"{current} is the signing key", "Run `gcontext key rotate` first.")
            if key_id and not retired:
                raise NotFound(f"no stored key has the id {clip(key_id)}", "Run `gcontext key list`.")
            self._write([secret for old, secret in stored.items() if old not in retired])
        return retired

    def _from_variable(self, name: str) -> Key:
        secret = self._environ.get(name, "")
        if len(secret) < _SHORTEST_KEY:
            raise InvalidArgument(
                f"the signing key in {name} is {'too short' if secret else 'not set'}",
                f"Set it to {_SHORTEST_KEY} or more random characters, such as the output of `openssl rand -hex 32`.",
            )
        return Key.of(secret)

    def _read(self) -> list[str]:
        try:
            return [str(secret) for secret in json.loads(self._file.read_bytes())["keys"]]
        except FileNotFoundError:
            return []
        except (ValueError, KeyError, TypeError):
            raise InvalidArgument(
                f"{self._file} is damaged", "Restore it from a backup, or delete it and create new tokens."
            ) from None

    def _write(self, keys: list[str], begun: Mapping[str, str] | None = None) -> None:
        write_atomically(self._file, json_bytes({"keys": keys, "begun": {**self._begun.get(), **(begun or {})}}))
