"""Client ID metadata documents. A stranger chooses the address, so only a public one is fetched, and briefly."""

import ipaddress
import json
import socket
import ssl
import time
from collections.abc import Callable
from urllib.parse import unquote, urlsplit

import anyio
import httpx2

from gcontext import limits
from gcontext.access.rate import RateLimiter
from gcontext.errors import Busy, InvalidArgument, clip
from gcontext.server.oauth.clients import OAuthClient, check_redirects, shown_name

DOCUMENT_BYTES = 16 * limits.KIB
_LONGEST_ADDRESS = 500
_KEPT, _KEPT_SECONDS, _FETCHES_A_MINUTE = 200, 300, 60
_GLOBAL_UNICAST, _NAT64 = ipaddress.IPv6Network("2000::/3"), ipaddress.IPv6Network("64:ff9b::/96")


def is_document(client_id: str) -> bool:
    return client_id.lower().startswith(("https://", "http://"))


def is_public(address: str) -> bool:
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        if ip in _NAT64:
            return is_public(str(ipaddress.IPv4Address(ip.packed[-4:])))
        # The forms that wrap an IPv4 address are no web server's own.
        return ip in _GLOBAL_UNICAST and ip.is_global and not (ip.sixtofour or ip.teredo)
    return ip.is_global and not ip.is_multicast and ip not in ipaddress.IPv4Network("192.0.0.0/24")


class Documents:
    """For the event loop only."""

    def __init__(
        self, may_reach: Callable[[str], bool] = is_public, trust: ssl.SSLContext | None = None, seconds: float = 5
    ) -> None:
        self._may_reach = may_reach
        self._trust = trust
        self._seconds = seconds
        self._kept: dict[str, tuple[float, OAuthClient]] = {}
        self._fetches = RateLimiter()

    def known(self, address: str) -> OAuthClient | None:
        """As it was last fetched."""
        return self._kept[address][1] if address in self._kept else None

    async def fetch(self, address: str) -> None:
        if address in self._kept and time.monotonic() - self._kept[address][0] < _KEPT_SECONDS:
            return
        url = checked_address(address)
        if seconds := self._fetches.admit(("documents", _FETCHES_A_MINUTE)):
            raise Busy("too many new clients have asked in the last minute", f"Try again in {seconds} s.")
        try:
            with anyio.fail_after(self._seconds):
                client = _parse(address, await self._download(url))
        except TimeoutError:
            raise _unusable(address, f"took over {self._seconds:g} s") from None
        self._kept.pop(address, None)
        self._kept = dict([*self._kept.items(), (address, (time.monotonic(), client))][-_KEPT:])

    async def _download(self, url: httpx2.URL) -> bytes:
        try:
            found = await anyio.getaddrinfo(url.raw_host, url.port or 443, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError):
            found = []
        ips = list(dict.fromkeys(place[0] for *_, place in found))
        # One answer for both, or it would tell a stranger which names our network has.
        if not (ips and all(map(self._may_reach, ips))):
            raise _unusable(str(url), "is not at a public address that this server can find")
        async with httpx2.AsyncClient(verify=self._trust or True, trust_env=False, timeout=None) as http:
            for ip in ips:
                try:
                    return await _get(http, url, ip)
                except (httpx2.HTTPError, OSError):
                    continue
        raise _unusable(str(url), "could not be fetched")


async def _get(http: httpx2.AsyncClient, url: httpx2.URL, ip: str) -> bytes:
    """From the very address that was checked: a second look-up of the name could give another."""
    headers = {"Host": url.netloc.decode(), "Accept": "application/json", "Accept-Encoding": "identity"}
    named = {"sni_hostname": url.raw_host.decode()}
    async with http.stream("GET", url.copy_with(host=ip), headers=headers, extensions=named) as response:
        if response.status_code != 200:
            raise _unusable(str(url), f"answered {response.status_code}")
        body = b""
        async for chunk in response.aiter_raw():
            body += chunk
            if len(body) > DOCUMENT_BYTES:
                raise _unusable(str(url), f"is larger than {DOCUMENT_BYTES // limits.KIB} KiB")
    return body


def checked_address(address: str) -> httpx2.URL:
    try:
        parts, url = urlsplit(address), httpx2.URL(address)
        plain = address.isascii() and len(address) <= _LONGEST_ADDRESS and not {"#", "\\", " "} & set(address)
        direct = parts.path.strip("/") and not {".", ".."} & set(unquote(parts.path).split("/"))
        if plain and direct and parts.scheme == "https" and parts.hostname and parts.port != 0 and not url.userinfo:
            return url
    except (ValueError, httpx2.InvalidURL):
        pass
    raise _unusable(address, "needs an https address with a path, and with no user name or fragment")


def _parse(address: str, body: bytes) -> OAuthClient:
    try:
        stated = json.loads(body)
        names_itself = stated["client_id"] == address
        # ChatGPT prefers a signed assertion, and lists `none` beside it.
        methods = [stated.get("token_endpoint_auth_method") or "none"]
        methods += stated.get("token_endpoint_auth_methods_supported") or []
        client = OAuthClient(
            client_id=address,
            client_name=shown_name(str(stated.get("client_name") or urlsplit(address).hostname)),
            redirect_uris=[*stated["redirect_uris"]],
            token_endpoint_auth_method="none",
        )
    except (ValueError, KeyError, TypeError, RecursionError):
        raise _unusable(address, "is not JSON with a client_id and redirect_uris") from None
    if not names_itself:
        raise _unusable(address, "names another client_id")
    if "none" not in methods or "client_secret" in stated:
        raise _unusable(address, "needs a way of authenticating other than `none`")
    check_redirects(client.redirect_uris or [])
    return client


def _unusable(address: str, why: str) -> InvalidArgument:
    return InvalidArgument(
        f"the client's description, {clip(address)}, {why}", "Have the client register itself instead, or use a token."
    )
