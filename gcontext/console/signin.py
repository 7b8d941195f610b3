"""One-time links, and the sign-ins that they start.

Each is a signed token plus an empty file in this node's private state. Using a link or signing out deletes the
file, which only one process can do, and which no restart or other node with the same key can take back.
"""

import hashlib
import os
import secrets
import time
from contextlib import suppress
from dataclasses import dataclass

from gcontext import clock
from gcontext.access.caller import Caller, Role
from gcontext.access.members import Member, find_member, members_at
from gcontext.app import Vault
from gcontext.errors import Forbidden
from gcontext.names import fold

LINK_SECONDS = 3_600
INVITATION_SECONDS = 7 * clock.DAY
SIGN_IN_SECONDS = 30 * clock.DAY
_LINK, _COOKIE = "console-link", "console-cookie"


@dataclass(frozen=True)
class Pass:
    """A link or cookie that is good right now. `caller` has the member's present role."""

    id: str
    caller: Caller
    invited_by: str | None = None

    @property
    def csrf(self) -> str:
        """Only a page served to this sign-in can know it: the id is random, and never leaves the cookie."""
        return hashlib.sha256(f"csrf {self.id}".encode()).hexdigest()[:32]


class SignIns:
    def __init__(self, vault: Vault) -> None:
        self._vault = vault
        state_dir = vault.repository.state_dir
        self._folder = state_dir / "sign-ins"
        # Browsers share cookies between ports, so each vault needs a name of its own.
        self.cookie_name = f"gcontext-{hashlib.sha256(os.fsencode(state_dir)).hexdigest()[:10]}"

    def link(self, caller: Caller, base_url: str, member: str | None = None) -> str:
        """A link that signs in `member`, or else the caller. One made in the console is an invitation."""
        is_own = caller.channel == "cli" and not member
        caller.require_person("make sign-in links", Role.MEMBER if is_own else Role.OWNER)
        holder = find_member(self._vault.store.tip(), member) if member else self._vault.members.own(caller)
        if holder.suspended:
            raise Forbidden(f"{holder.name} is suspended", "An owner can run `gcontext member resume`.")
        invited_by = caller.member if caller.channel == "console" else None
        token = self._issue(_LINK, holder, INVITATION_SECONDS if invited_by else LINK_SECONDS, invited_by)
        return f"{base_url}/signin/{token}"

    def peek(self, link_token: str) -> Pass | None:
        return self._check(_LINK, link_token)

    def redeem(self, link: Pass) -> str | None:
        """Use a link up and return the cookie's value. None if someone else was quicker."""
        if not self.end(link):
            return None
        return self._issue(_COOKIE, find_member(self._vault.store.tip(), link.caller.member), SIGN_IN_SECONDS)

    def current(self, cookie: str) -> Pass | None:
        return self._check(_COOKIE, cookie)

    def end(self, held: Pass) -> bool:
        try:
            (self._folder / held.id).unlink()
        except FileNotFoundError:
            return False
        return True

    def _issue(self, purpose: str, member: Member, seconds: int, invited_by: str | None = None) -> str:
        self._folder.mkdir(mode=0o700, exist_ok=True)
        self._sweep()
        expires = int(time.time()) + seconds
        name = f"{expires}-{secrets.token_hex(12)}"
        (self._folder / name).touch(mode=0o600)
        claims = {"i": name, "m": member.name, "c": member.created_at} | ({"b": invited_by} if invited_by else {})
        return self._vault.keyring.sign(purpose, claims, expires)

    def _check(self, purpose: str, token: str) -> Pass | None:
        claims = self._vault.keyring.verify(purpose, token)
        if claims is None or not (self._folder / claims["i"]).exists():
            return None
        members = members_at(self._vault.store.tip())
        member, inviter = (members.get(fold(name)) for name in (claims["m"], claims.get("b", claims["m"])))
        # The joining date tells a member from a later one of the same name.
        if not (member and inviter) or member.suspended or inviter.suspended or member.created_at != claims["c"]:
            return None
        if "b" in claims and inviter.role is not Role.OWNER:
            return None
        return Pass(claims["i"], Caller(member.name, member.role, channel="console", person=True), claims.get("b"))

    def _sweep(self) -> None:
        for file in self._folder.iterdir():
            with suppress(ValueError, FileNotFoundError):
                if int(file.name.partition("-")[0]) < time.time():
                    file.unlink()
