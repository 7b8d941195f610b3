"""Who a client is, and where it may be sent back to.

Anyone may register, so registering stores nothing: a client's id is its registration, signed.
"""

import hashlib
import secrets
import time
from collections.abc import Sequence
from urllib.parse import urlsplit

from mcp.shared.auth import InvalidRedirectUriError, OAuthClientInformationFull
from pydantic import AnyUrl

from gcontext import clock
from gcontext.access.signing import PREFIX, Keyring
from gcontext.errors import InvalidArgument, TooLarge, clip
from gcontext.settings.local import LOOPBACK

_PURPOSE = "oauth-client"
_ID_PREFIX = "client_"  # it is no secret, so it must not look like one
_LONGEST_ID, _LONGEST_REDIRECT, _NAME_CHARS = 3_000, 800, 80
_NOT_AN_APP = {
    "about",
    "blob",
    "data",
    "file",
    "filesystem",
    "ftp",
    "javascript",
    "vbscript",
    "view-source",
    "ws",
    "wss",
}


class OAuthClient(OAuthClientInformationFull):
    """`key` signed its id. A client without one is known by the address of its metadata document."""

    key: str | None = None

    def validate_scope(self, requested_scope: str | None) -> list[str] | None:
        """Any client may ask for anything, since the member decides."""
        return requested_scope.split() if requested_scope else None

    def validate_redirect_uri(self, redirect_uri: AnyUrl | None) -> AnyUrl:
        """An app on the person's own machine takes whatever port is free (RFC 8252, 7.3)."""
        if redirect_uri is None:
            return super().validate_redirect_uri(None)
        if _but_for_a_local_port(redirect_uri) not in map(_but_for_a_local_port, self.redirect_uris or ()):
            raise InvalidRedirectUriError("the redirect address is not one that the client registered")
        return redirect_uri


def _but_for_a_local_port(uri: AnyUrl) -> object:
    parts = urlsplit(str(uri))
    if parts.scheme == "http" and parts.hostname in LOOPBACK and "@" not in parts.netloc and uri.fragment is None:
        return parts.hostname, parts.path, parts.query
    return str(uri)


def check_redirects(uris: Sequence[AnyUrl]) -> None:
    """Each is https, http on the person's own machine, or an app's own scheme."""
    for uri in uris:
        parts = urlsplit(str(uri))
        in_the_clear = parts.scheme == "http" and parts.hostname not in LOOPBACK
        misleads = "@" in parts.netloc or uri.fragment is not None or len(str(uri)) > _LONGEST_REDIRECT
        if in_the_clear or misleads or parts.scheme in _NOT_AN_APP:
            raise InvalidArgument(
                f"{clip(str(uri))} can't be a redirect address",
                "Use https, http on localhost or the app's own scheme, with no user name or fragment.",
            )


def digest(client_id: str) -> str:
    """Stands for the id, which can be long, in codes and tokens."""
    return hashlib.sha256(client_id.encode(errors="replace")).hexdigest()[:24]


def shown_name(name: str | None) -> str:
    return " ".join(clip(name or "", _NAME_CHARS).split()) or "Unnamed client"


def register(keyring: Keyring, client: OAuthClientInformationFull) -> None:
    """Give `client` its id, and its secret if it asked for one."""
    uris = client.redirect_uris or []
    check_redirects(uris)
    claims = {"i": secrets.token_hex(8), "n": shown_name(client.client_name), "r": [str(uri) for uri in uris]}
    signed = keyring.sign(_PURPOSE, claims | {"a": client.token_endpoint_auth_method}, time.time() + 3_650 * clock.DAY)
    if len(signed) > _LONGEST_ID:
        raise TooLarge("the redirect addresses are too many or too long", "Register only those that are used.")
    client.client_id = _ID_PREFIX + signed.removeprefix(PREFIX)
    known = registered(keyring, client.client_id)
    client.client_secret = known.client_secret if known else None


def registered(keyring: Keyring, client_id: str) -> OAuthClient | None:
    claims = keyring.verify(_PURPOSE, PREFIX + client_id.removeprefix(_ID_PREFIX))
    key = next((key for key in keyring.keys() if claims and key.id == claims["k"]), None)  # noqa: SIM118 - not a dict
    if not (claims and key and client_id.startswith(_ID_PREFIX)):
        return None
    return OAuthClient(
        client_id=client_id,
        client_name=claims["n"],
        redirect_uris=claims["r"],
        token_endpoint_auth_method=claims["a"],
        client_secret=None if claims["a"] == "none" else key.mac("oauth-secret", client_id.encode()),
        key=key.id,
    )
