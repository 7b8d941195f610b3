"""An OAuth client made of plain requests, so that a test can get any one step wrong."""

import base64
import hashlib
import secrets
from urllib.parse import parse_qsl, urlsplit

REDIRECT = "https://chat.example.com/callback?tenant=1"


def query(response):
    return dict(parse_qsl(urlsplit(response.headers["location"]).query))


def error_of(response):
    return response.status_code, response.json().get("error")


class PlainClient:
    """Registers itself, unless it is given a `client_id`. Nothing ever follows a redirect to it."""

    def __init__(self, console, name="Chat", client_id=None, **metadata):
        self.http, self.resource, self.verifier = console.stranger(), f"{console.url}/mcp", secrets.token_urlsafe(40)
        self.identity = {"client_id": client_id}
        if client_id is None:
            stated = {"client_name": name, "redirect_uris": [REDIRECT], **metadata}
            known = self.http.post("/register", json=stated).json()
            self.identity = {key: known[key] for key in ("client_id", "client_secret") if known.get(key)}

    def ask(self, **changed):
        challenge = base64.urlsafe_b64encode(hashlib.sha256(self.verifier.encode()).digest()).decode().rstrip("=")
        fields = {"response_type": "code", "client_id": self.identity["client_id"], "redirect_uri": REDIRECT}
        fields |= {"code_challenge": challenge, "code_challenge_method": "S256", "resource": self.resource}
        fields |= {"state": "a b&c", **changed}
        return self.http.get("/authorize", params={name: value for name, value in fields.items() if value})

    def code(self, person, scope=None, **choices):
        return query(person.submit("/consent", decision="allow", **query(self.ask(scope=scope)), **choices))["code"]

    def redeem(self, code, **changed):
        fields = {"code": code, "code_verifier": self.verifier, "redirect_uri": REDIRECT, **changed}
        return self.post("/token", grant_type="authorization_code", **fields)

    def connect(self, person, **choices):
        response = self.redeem(self.code(person, **choices))
        assert response.status_code == 200, response.text
        return response.json()

    def refresh(self, tokens, **changed):
        return self.post("/token", grant_type="refresh_token", refresh_token=tokens["refresh_token"], **changed)

    def post(self, path, **fields):
        return self.http.post(path, data={**self.identity, "resource": self.resource, **fields})

    def call(self, tokens, tool="get_master_map", /, **arguments):
        return self.send(tokens, "tools/call", {"name": tool, "arguments": arguments})

    def send(self, tokens, method, params, route="/mcp"):
        headers = {"Accept": "application/json, text/event-stream", "Authorization": f"Bearer {tokens['access_token']}"}
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return self.http.post(route, json=message, headers=headers)

    def works(self, tokens):
        return {200: True, 401: False}[self.call(tokens).status_code]
