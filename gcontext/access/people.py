"""Who a local server or command acts for."""

from gcontext.access.caller import Role
from gcontext.access.members import Member, as_name, first_owner, member_key, members_at
from gcontext.git.message import Identity
from gcontext.git.objects import Snapshot
from gcontext.names import fold


def local_person(snapshot: Snapshot, identity: Identity | None, *, team: bool) -> Member:
    """The member with git's email, or a stand-in under git's name. A machine with no identity is the first owner's.

    Whoever has a clone can edit it, so the role guards against accidents, not against them. A stranger has an
    owner's rights until the vault's people go by their emails: an owner has one, and so has someone else, or
    `team` is on.
    """
    if identity is None:
        return first_owner(snapshot)
    members = members_at(snapshot).values()
    with_email = [member for member in members if member.email]
    if known := next((member for member in with_email if fold(member.email or "") == fold(identity.email)), None):
        return known
    by_email = any(member.role is Role.OWNER for member in with_email) and (team or len(with_email) > 1)
    name = as_name(identity.name) or as_name(identity.email) or "unknown"
    namesake = next((member for member in members if member_key(member.name) == member_key(name)), None)
    if namesake and not namesake.email:
        return namesake if by_email else Member(namesake.name, Role.OWNER, namesake.created_at, namesake.suspended)
    if namesake:
        name = as_name(f"{name[:24]} {identity.email or 'without email'}")
    return Member(name, Role.MEMBER if by_email else Role.OWNER, "")
