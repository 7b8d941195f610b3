"""Host, Origin and body-size checks, for every route."""

from urllib.parse import urlsplit

from mcp.server.transport_security import RequestBodyLimitMiddleware
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from gcontext import limits
from gcontext.settings.local import LOOPBACK, Address, LocalSettings

MCP_BODY_BYTES = 24 * limits.MIB  # room for 16 MiB of evidence in base64
OTHER_BODY_BYTES = 4 * limits.MIB
_EXTENSION_ROUTES = ("/health", "/api/context", "/api/recall", "/api/capture")


def refusal(status: int, code: str, message: str, headers: dict[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"error": code, "message": message}, status, headers)


def is_mcp_route(path: str) -> bool:
    return path.rstrip("/") in ("/mcp", "/api/mcp") or path.startswith("/api/mcp/k/")


def _host_of(authority: str) -> str:
    try:
        parts = urlsplit(authority if "//" in authority else f"//{authority}")
        return "" if parts.username is not None else parts.hostname or ""
    except ValueError:
        return ""


class Guard:
    """Stops a web page from reaching the server through the person's browser, by DNS rebinding or otherwise."""

    def __init__(self, app: ASGIApp, address: Address, local: LocalSettings) -> None:
        self._app = app
        self._limited = RequestBodyLimitMiddleware(app, OTHER_BODY_BYTES)
        named = (address.url, local.public_url or "", *(host.removesuffix(":*") for host in local.allowed_hosts))
        self._hosts = {*LOOPBACK, *map(_host_of, named)} - {""}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        headers, path = Headers(scope=scope), scope["path"]
        # The MCP endpoint applies its own limit, after it has seen a valid token.
        app: ASGIApp = self._app if is_mcp_route(path) else self._limited
        if _host_of(headers.get("host", "")) not in self._hosts:
            app = refusal(421, "forbidden", "Unknown Host. Add it to `allowed_hosts` or `public_url` in local.yaml.")
        elif not self._origin_allowed(headers, path):
            app = refusal(403, "forbidden", "Requests from that Origin are not accepted.")
        return await app(scope, receive, send)

    def _origin_allowed(self, headers: Headers, path: str) -> bool:
        origin = headers.get("origin")
        if origin == "null":  # what a browser sends with a form from our own pages, which give no referrer
            is_page = not (is_mcp_route(path) or path in _EXTENSION_ROUTES)
            return is_page and headers.get("sec-fetch-site", "same-origin") == "same-origin"
        if origin and origin.startswith("chrome-extension://"):
            return path in _EXTENSION_ROUTES
        return origin is None or _host_of(origin) in self._hosts
