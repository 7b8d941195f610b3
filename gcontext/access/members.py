"""The people of a vault."""

import re
from dataclasses import asdict, dataclass, replace
from typing import Any

from gcontext import clock
from gcontext.access.caller import Caller, Role
from gcontext.access.gate import Gate
from gcontext.access.records import Records
from gcontext.errors import Conflict, InvalidArgument, NotFound, clip
from gcontext.files import json_bytes
from gcontext.git.message import Message
from gcontext.git.objects import Snapshot
from gcontext.git.repository import Repository, Transaction
from gcontext.names import fold, slug
from gcontext.redaction.scanner import find_secrets

_NAME = re.compile(r"\w[\w .@+'-]{0,63}")


@dataclass(frozen=True)
class Member:
    """`first` marks the owner whom `init` recorded, and whom the CLI acts as."""

    name: str
    role: Role
    created_at: str
    suspended: bool = False
    first: bool = False

    @classmethod
    def parse(cls, data: dict[str, Any]) -> "Member":
        flags = bool(data.get("suspended")), bool(data.get("first"))
        return cls(str(data["name"]), Role(data["role"]), str(data.get("created_at", "")), *flags)


_RECORDS = Records("members", Member.parse)
_UNRECORDED_OWNER = Member("owner", Role.OWNER, "", first=True)


def member_file(member: Member) -> dict[str, bytes]:
    return {_RECORDS.path(_file_name(member.name)): json_bytes(asdict(member))}


def _file_name(name: str) -> str:
    short = slug(name) or "member"
    return f"{short}-member" if re.fullmatch(r"con|prn|aux|nul|com\d|lpt\d", short) else short


def members_at(snapshot: Snapshot) -> dict[str, Member]:
    """Members by folded name. A vault set up by hand has no records, and then has one owner all the same."""
    members = {fold(member.name): member for member in _RECORDS.all(snapshot).values()}
    if not any(member.role is Role.OWNER for member in members.values()):
        members[_UNRECORDED_OWNER.name] = _UNRECORDED_OWNER
    return members


def first_owner(snapshot: Snapshot) -> Member:
    owners = (member for member in members_at(snapshot).values() if member.role is Role.OWNER)
    return min(owners, key=lambda member: (not member.first, member.created_at))


def find_member(snapshot: Snapshot, name: str) -> Member:
    member = members_at(snapshot).get(fold(name.strip()))
    if member is None:
        raise NotFound(f"no member is called {clip(name)}", "See `gcontext member list`, or add them.")
    return member


class Members:
    def __init__(self, repository: Repository, ref: str, gate: Gate) -> None:
        self._gate = gate
        self._repository = repository
        self._ref = ref

    def list(self, caller: Caller) -> list[Member]:
        caller.require_person("list members")
        members = members_at(self._repository.snapshot(self._repository.tip(self._ref))).values()
        return sorted(members, key=lambda member: (-member.role.rank, not member.first, fold(member.name)))

    def add(self, caller: Caller, name: str, role: Role = Role.MEMBER) -> Member:
        caller.require_person("add members", Role.OWNER)
        self._gate.check()
        name = " ".join(name.split())
        if not _NAME.fullmatch(name) or find_secrets(name):
            raise InvalidArgument("that is not a member's name", "Use up to 64 letters, digits, spaces and . @ + ' -")
        member = Member(name, role, clock.iso())

        def change(transaction: Transaction) -> None:
            present = members_at(transaction.base)
            if twin := next((other for other in present.values() if _file_name(other.name) == _file_name(name)), None):
                raise Conflict(f"there is already a member called {twin.name}", "Choose another name.")
            # Recording the implied owner now keeps the CLI's identity when a second owner joins.
            implied = member_file(_UNRECORDED_OWNER) if _UNRECORDED_OWNER in present.values() else {}
            message = Message(f"Add {name} as {role}", caller.trailers("member-add"))
            transaction.commit(implied | member_file(member), message, caller.author())

        self._repository.transact(self._ref, change)
        return member

    def set_suspended(self, caller: Caller, name: str, suspended: bool) -> Member:
        verb = "suspend" if suspended else "resume"
        caller.require_person(f"{verb} members", Role.OWNER)
        if not suspended:  # taking access away must work on a locked vault too
            self._gate.check()

        def change(transaction: Transaction) -> Member:
            member = replace(find_member(transaction.base, name), suspended=suspended)
            message = Message(f"{verb.title()} {member.name}", caller.trailers(f"member-{verb}"))
            transaction.commit(member_file(member), message, caller.author())
            return member

        return self._repository.transact(self._ref, change)
