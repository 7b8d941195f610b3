"""API tokens, links and folder share links: minting, listing, revoking, and turning one into a caller."""

import secrets
import time
from dataclasses import asdict, dataclass, replace
from typing import Literal

from gcontext import clock, limits
from gcontext.access.caller import Access, Caller, Role, lowest_role, narrowest_access
from gcontext.access.gate import Gate
from gcontext.access.members import Member, find_member, members_at, own_member
from gcontext.access.signing import Keyring
from gcontext.access.token_records import TOKEN_RECORDS, Revocations, TokenKind, TokenRecord
from gcontext.access.usage import Usage, UsageLog
from gcontext.errors import BadToken, Forbidden, InvalidArgument, NotFound, TooLarge, clip
from gcontext.files import json_bytes
from gcontext.git.message import Message, one_line
from gcontext.git.objects import Snapshot
from gcontext.git.repository import Repository, Transaction
from gcontext.names import fold
from gcontext.redaction.redactor import Redactor
from gcontext.redaction.secrets_file import SecretsFile
from gcontext.settings.branch import SettingsReader

_PURPOSE = "api"
_LONGEST_DAYS = 3_650
State = Literal["active", "revoked", "expired", "suspended"]


@dataclass(frozen=True)
class Minted:
    """`token` is stored nowhere, so this is the only time it can be shown."""

    record: TokenRecord
    token: str

    def mcp_url(self, base_url: str) -> str:
        return f"{base_url}/mcp" if self.record.kind == "token" else f"{base_url}/api/mcp/k/{self.token}"

    def guest_url(self, base_url: str) -> str:
        return f"{base_url}/share/{self.token}"


@dataclass(frozen=True)
class ListedToken:
    record: TokenRecord
    state: State
    usage: Usage


class Tokens:
    def __init__(
        self,
        repository: Repository,
        ref: str,
        keyring: Keyring,
        settings: SettingsReader,
        usage: UsageLog,
        secrets_file: SecretsFile,
        gate: Gate,
    ) -> None:
        self._gate = gate
        self._repository = repository
        self._ref = ref
        self._keyring = keyring
        self._settings = settings
        self._usage = usage
        self._secrets_file = secrets_file
        self._revocations = Revocations(repository)

    def create(
        self,
        caller: Caller,
        name: str,
        *,
        member: str | None = None,
        role: Role | None = None,
        access: Access | None = None,
        days: float = limits.TOKEN_DAYS,
        link: bool = False,
        folder: str | None = None,
    ) -> Minted:
        """`folder` makes a share link. It must be a folder that the caller can read: see `Vault.share`."""
        kind: TokenKind = "share" if folder else "link" if link else "token"
        caller.require_person(*(("share folders", Role.ADMIN) if folder else ("create tokens", Role.MEMBER)))
        self._gate.check()
        limits.check_length("the token's name", name, limits.NAME_CHARS)
        name = one_line(Redactor(self._secrets_file.known())(name))
        if not name:
            raise InvalidArgument("the token has no name", "Name it after the agent that will use it.")
        if not 0 < days <= _LONGEST_DAYS:
            raise InvalidArgument(f"a token can't last {days:g} days", f"Choose up to {_LONGEST_DAYS:,} days.")
        access = access or {"token": Access.FULL, "link": Access.REVIEW_ONLY, "share": Access.READ_ONLY}[kind]
        if kind != "token" and access is Access.FULL:
            raise InvalidArgument(
                "a link can't have full access, since URLs end up in logs and screenshots",
                "Choose review-only or read-only.",
            )
        expires = time.time() + days * clock.DAY

        def change(transaction: Transaction) -> Minted:
            holder = find_member(transaction.base, member) if member else own_member(transaction, caller)
            granted = self._role_to_grant(transaction.base, caller, holder, role, kind)
            self._check_room(transaction.base, kind)
            record = TokenRecord(
                *(secrets.token_hex(6), name, kind, holder.name, granted, access),
                *(clock.iso(), caller.member, clock.iso(expires), folder),
            )
            claims = {"i": record.id, "t": kind, "m": holder.name, "r": granted, "a": access}
            token = self._keyring.sign(_PURPOSE, claims | ({"f": folder} if folder else {}), expires)
            self._commit(transaction, caller, record, "create")
            return Minted(record, token)

        return self._repository.transact(self._ref, change)

    def revoke(self, caller: Caller, token_id: str) -> TokenRecord:
        caller.require_person("revoke tokens")

        def change(transaction: Transaction) -> TokenRecord:
            record = TOKEN_RECORDS.all(transaction.base).get(token_id)
            if record is None or not _manages(caller, members_at(transaction.base).get(fold(record.member))):
                raise NotFound(f"no token has the id {clip(token_id)}", "See `gcontext token list` or `share list`.")
            # Remembered first, so that it bites here even if the commit can't be made.
            self._revocations.remember({token_id})
            self._commit(transaction, caller, record := replace(record, revoked=True), "revoke")
            return record

        return self._repository.transact(self._ref, change)

    def list(self, caller: Caller) -> list[ListedToken]:
        """The tokens and links that this person manages, newest first."""
        caller.require_person("list tokens")
        tip = self._tip()
        members, usage = members_at(tip), self._usage.read()
        listed = [
            ListedToken(record, self._state(tip, record), usage.get(record.id, Usage()))
            for record in TOKEN_RECORDS.all(tip).values()
            if _manages(caller, members.get(fold(record.member)))
        ]
        return sorted(listed, key=lambda item: item.record.created_at, reverse=True)

    def record(self, token_id: str) -> TokenRecord | None:
        return TOKEN_RECORDS.all(self._tip()).get(token_id)

    def authenticate(self, token: str, *, in_url: bool = False) -> Caller:
        """The caller that a token stands for now: the least of its signed claims, its record and its member."""
        tip = self._tip()
        claims = self._keyring.verify(_PURPOSE, token)
        record = TOKEN_RECORDS.all(tip).get(claims["i"]) if claims else None
        if record and claims:
            record = replace(record, id=claims["i"], kind=claims["t"], member=claims["m"], folder=claims.get("f"))
        if not (record and claims) or self._state(tip, record) != "active":
            raise BadToken(
                "the token is missing, invalid, expired, revoked or suspended", "Ask the vault's owner for a new one."
            )
        if in_url and claims["a"] == Access.FULL:
            raise BadToken(
                "a full-access token is never accepted in a URL",
                "Send it as `Authorization: Bearer`, or make a link with `gcontext token create NAME --link`.",
            )
        holder = members_at(tip)[fold(record.member)]
        return Caller(
            member=holder.name,
            role=lowest_role(Role(claims["r"]), record.role, holder.role),
            access=narrowest_access(Access(claims["a"]), record.access),
            channel=record.kind,
            token_id=record.id,
            token_name=record.name,
            scope=record.folder,
        )

    def fetch(self, token: str) -> bool:
        """In strict sync mode, get the record of a token that another node has just made. False unless genuine."""
        claims = self._keyring.verify(_PURPOSE, token)
        if claims and self.record(claims["i"]) is None:
            self._repository.require_current(self._ref)
        return claims is not None

    def _tip(self) -> Snapshot:
        return self._repository.snapshot(self._repository.tip(self._ref))

    def _state(self, tip: Snapshot, record: TokenRecord) -> State:
        if record.revoked or record.id in self._revocations.at(tip):
            return "revoked"
        if record.expired:
            return "expired"
        members = members_at(tip)
        holder = members.get(fold(record.member))
        owners = [member for member in members.values() if member.role is Role.OWNER] if record.kind == "share" else []
        return "suspended" if holder is None or any(member.suspended for member in (holder, *owners)) else "active"

    def _role_to_grant(self, tip: Snapshot, caller: Caller, holder: Member, asked: Role | None, kind: str) -> Role:
        if not _manages(caller, holder):
            raise Forbidden(f"you can't create tokens for {holder.name}", "Create one for yourself, or ask an owner.")
        if holder.suspended:
            raise Forbidden(f"{holder.name} is suspended", "An owner can run `gcontext member resume`.")
        ceiling = lowest_role(caller.role, holder.role)
        if asked and asked.rank > ceiling.rank:
            raise Forbidden(f"a token of {holder.name} can't have the {asked} role", f"Choose {ceiling} or lower.")
        return asked or (Role.MEMBER if kind == "share" or self._settings.at(tip).settings.team else ceiling)

    def _check_room(self, tip: Snapshot, kind: TokenKind) -> None:
        peers = [record for record in TOKEN_RECORDS.all(tip).values() if (record.kind == "share") == (kind == "share")]
        if sum(self._state(tip, record) in ("active", "suspended") for record in peers) >= limits.ACTIVE_TOKENS:
            what = "share links" if kind == "share" else "tokens"
            raise TooLarge(f"the vault has {limits.ACTIVE_TOKENS} active {what}, the limit", "Revoke one first.")

    def _commit(self, transaction: Transaction, caller: Caller, record: TokenRecord, verb: str) -> None:
        noun = "share" if record.kind == "share" else "token"
        message = Message(f"{verb.title()} {noun} {record.id} ({record.name})", caller.trailers(f"{noun}-{verb}"))
        transaction.commit({TOKEN_RECORDS.path(record.id): json_bytes(asdict(record))}, message, caller.author())


def _manages(caller: Caller, holder: Member | None) -> bool:
    """People manage their own tokens and those of people below them. The CLI can edit the repository anyway."""
    if holder is None or (caller.channel == "cli" and caller.role is Role.OWNER):
        return caller.role is Role.OWNER
    return fold(holder.name) == fold(caller.member) or holder.role.rank < caller.role.rank
