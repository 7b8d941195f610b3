"""OAuth grants: a member's consent, the code that carries it to the client, and the tokens that follow from it.

Codes and refresh tokens are signed, not stored, so any node with the key can take them. The grant itself is a
token record. All that a node keeps is how often it has seen each grant refreshed, by which it knows an old token.
"""

import secrets
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from gcontext import clock
from gcontext.access.caller import Access, Caller, Role, narrowest_access
from gcontext.access.members import find_member
from gcontext.access.signing import Keyring
from gcontext.access.token_records import TokenRecord
from gcontext.access.tokens import Tokens
from gcontext.errors import BadToken
from gcontext.files import json_bytes, read_json, write_atomically
from gcontext.git.repository import Repository

CODE_SECONDS = 300
ACCESS_SECONDS = 3_600
_CODE, _REFRESH = "oauth-code", "oauth-refresh"


@dataclass(frozen=True)
class Consent:
    """What was agreed. `client` is a digest of the client's id, and `server` the address that it is good at."""

    id: str
    member: str
    role: Role
    access: Access
    client: str
    server: str

    @classmethod
    def of(cls, claims: Mapping[str, Any]) -> "Consent":
        grant_id, member, role, access, client, server = claims["g"]
        return cls(grant_id, member, Role(role), Access(access), client, server)

    @property
    def claims(self) -> dict[str, Any]:
        return {"g": list(asdict(self).values())}

    @property
    def caller(self) -> Caller:
        return Caller(self.member, self.role, self.access, "grant", token_id=self.id)


@dataclass(frozen=True)
class Issued:
    access_token: str
    refresh_token: str
    seconds: int
    access: Access


class Grants:
    def __init__(self, repository: Repository, ref: str, keyring: Keyring, tokens: Tokens, *, read_only: bool) -> None:
        self._repository = repository
        self._ref = ref
        self._keyring = keyring
        self._tokens = tokens
        self._read_only = read_only
        self._file = repository.state_dir / "refreshed.json"

    def code(
        self, caller: Caller, role: Role | None, access: Access, client: str, server: str, request: Mapping[str, Any]
    ) -> str:
        """Nothing is committed until the client comes for its tokens. `request` comes back with `read_code`."""
        role = self._tokens.check_grant(caller, role)
        consent = Consent(secrets.token_hex(6), caller.member, role, access, client, server)
        claims = {**request, **consent.claims, "j": self._joined(caller.member)}
        return self._keyring.sign(_CODE, claims, time.time() + CODE_SECONDS)

    def read_code(self, code: str) -> dict[str, Any] | None:
        return self._keyring.verify(_CODE, code)

    def redeem(self, code: Mapping[str, Any], name: str, host: str, key: str | None) -> Issued:
        """Record the grant. `key` signed the client's id, if one did. A code that comes twice was copied."""
        consent = Consent.of(code)
        if self._joined(consent.member) != code["j"]:
            raise BadToken("the member who agreed was removed", "Connect again.")
        person = Caller(consent.member, consent.role, consent.access, "console", person=True)
        record = self._tokens.add_grant(person, consent.id, name, host, key)
        if record is None:
            self.revoke(consent)
            raise BadToken("the code was used before, so its grant is revoked", "Connect again.")
        return self._issue(record, consent, consent.access, 0)

    def read_refresh_token(self, token: str) -> dict[str, Any] | None:
        return self._keyring.verify(_REFRESH, token)

    def refresh(self, token: Mapping[str, Any], access: Access) -> Issued:
        """Each refresh token works once. If one comes again, there is no telling which holder is the client."""
        consent = Consent.of(token)
        self._repository.require_current(self._ref)
        record = self._tokens.working(consent.id)
        if record is None or record.member != consent.member:
            raise BadToken("the grant has expired, or was revoked or suspended", "Connect again.")
        if not self._advance(record, token["n"]):
            self.revoke(consent)
            raise BadToken("the refresh token was used before, so its grant is revoked", "Connect again.")
        return self._issue(record, consent, narrowest_access(access, consent.access), token["n"] + 1)

    def behind(self, token: str) -> Consent | None:
        """The consent that an access or refresh token follows from."""
        if claims := self.read_refresh_token(token):
            return Consent.of(claims)
        claims = self._tokens.claims(token)
        return Consent.of({"g": [claims[name] for name in "imracu"]}) if claims and claims["t"] == "grant" else None

    def revoke(self, consent: Consent) -> None:
        self._tokens.withdraw(consent.caller, commit=not self._read_only)

    def _issue(self, record: TokenRecord, consent: Consent, access: Access, refreshes: int) -> Issued:
        ends = clock.epoch(record.expires_at)
        seconds = int(min(ACCESS_SECONDS, ends - time.time()))
        # The rights come from what was signed, since anyone who can commit can edit a record.
        agreed = replace(record, id=consent.id, kind="grant", member=consent.member, role=consent.role, folder=None)
        bound = {"u": consent.server, "c": consent.client, "n": refreshes}
        token = self._tokens.sign(replace(agreed, access=access), time.time() + seconds, bound)
        return Issued(token, self._keyring.sign(_REFRESH, consent.claims | {"n": refreshes}, ends), seconds, access)

    def _advance(self, record: TokenRecord, refreshes: int) -> bool:
        with self._repository.lock("grants"):
            seen = {name: kept for name, kept in read_json(self._file).items() if kept["until"] > clock.iso()}
            if refreshes < seen.get(record.id, {}).get("refreshes", 0):
                return False
            seen[record.id] = {"refreshes": refreshes + 1, "until": record.expires_at}
            write_atomically(self._file, json_bytes(seen))
        return True

    def _joined(self, member: str) -> str:
        return find_member(self._repository.snapshot(self._repository.tip(self._ref)), member).created_at
