"""Client ID metadata documents. Every connection goes to a server that is started here, on loopback."""

import json
import ssl
import threading
from contextlib import suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme

from gcontext.errors import InvalidArgument
from gcontext.server.oauth import provider
from gcontext.server.oauth.documents import DOCUMENT_BYTES, Documents, checked_address, is_public
from tests.console.support import running_console, shown
from tests.server.oauth_support import REDIRECT, PlainClient, query

pytestmark = pytest.mark.anyio
CHANGES = {
    "/another": {"client_id": "https://chat.example.com/client.json"},
    "/secret": {"token_endpoint_auth_method": "client_secret_post"},
    "/cleartext": {"redirect_uris": ["http://chat.example.com/back"]},
    "/nowhere": {"redirect_uris": None},
    "/large": {"padding": " " * DOCUMENT_BYTES},
}


class Answers(BaseHTTPRequestHandler):
    def do_GET(self):
        document = {"client_id": self.server.url + self.path, "client_name": "Chat", "redirect_uris": [REDIRECT]}
        self.send_response(302 if self.path == "/moved" else 200)
        self.send_header("Location", "/client.json")
        self.end_headers()
        with suppress(OSError):
            while self.path == "/slow" and not self.server.stopping.wait(0.05):
                self.wfile.write(b" ")
            body = "<html>" if self.path == "/page" else json.dumps(document | CHANGES.get(self.path, {}))
            self.wfile.write(body.encode())

    def log_message(self, *arguments):
        pass


class Host(ThreadingHTTPServer):
    connections = 0

    def get_request(self):
        self.connections += 1
        return super().get_request()


@pytest.fixture(scope="module")
def host():
    """`host.documents` makes a fetcher that trusts it, and may reach it and nothing else."""
    authority, trust = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    authority.configure_trust(trust)
    authority.issue_cert("127.0.0.1").configure_cert(tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))
    with Host(("127.0.0.1", 0), Answers) as host:
        host.socket = tls.wrap_socket(host.socket, server_side=True)
        host.url, host.stopping = f"https://127.0.0.1:{host.server_port}", threading.Event()
        host.documents = partial(Documents, may_reach="127.0.0.1".__eq__, trust=trust)
        threading.Thread(target=host.serve_forever, args=(0.05,), daemon=True).start()
        yield host
        host.stopping.set()
        host.shutdown()


def test_a_client_is_known_by_its_document(host, vault, monkeypatch):
    monkeypatch.setattr(provider, "Documents", host.documents)
    with running_console(vault) as console:
        client, person = PlainClient(console, client_id=f"{host.url}/client.json"), console.person()
        before, page = host.connections, person.get("/consent", params=query(client.ask())).text
        assert "The name comes from <b>127.0.0.1</b>" in page and ">Chat</bdi>" in page
        assert client.ask(redirect_uri="https://other.example.com/back").status_code == 400
        assert client.works(client.refresh(client.connect(person)).json())
        assert host.connections == before + 1


def test_a_server_as_it_is_shipped_connects_to_no_private_address(host, vault):
    before = host.connections
    with running_console(vault) as console:
        for name in ("127.0.0.1", "localhost"):
            answer = PlainClient(console, client_id=f"https://{name}:{host.server_port}/client.json").ask()
            assert answer.status_code == 400 and "is not at a public address" in shown(answer, "problem")
    assert host.connections == before


@pytest.mark.parametrize(
    ("path", "why"),
    [
        ("/another", "names another client_id"),
        ("/secret", "other than `none`"),
        ("/cleartext", "can't be a redirect address"),
        ("/nowhere", "is not JSON with"),
        ("/page", "is not JSON with"),
        ("/large", "larger than 16 KiB"),
        ("/moved", "answered 302"),
    ],
)
async def test_a_bad_document_is_refused(host, path, why):
    with pytest.raises(InvalidArgument, match=why):
        await host.documents().fetch(host.url + path)


async def test_a_slow_or_untrusted_host_is_given_up_on(host):
    with pytest.raises(InvalidArgument, match=r"took over 0\.3 s"):
        await host.documents(seconds=0.3).fetch(f"{host.url}/slow")
    with pytest.raises(InvalidArgument, match="could not be fetched"):
        await host.documents(trust=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)).fetch(f"{host.url}/client.json")


def test_which_addresses_are_public():
    """Strings only: nothing is connected to."""
    private = "127.0.0.2 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 0.0.0.0 224.0.0.1 192.0.0.8 :: ::1"
    wrapped = "fe80::1 fd00::1 ff02::1 ::ffff:10.1.2.3 64:ff9b::10.1.2.3 2002:a01:203::1 ::10.1.2.3"
    assert not [address for address in f"{private} {wrapped}".split() if is_public(address)]
    assert all(map(is_public, ["93.184.216.34", "2606:2800:220:1::1", "64:ff9b::93.184.216.34"]))


@pytest.mark.parametrize(
    "rest", ["", "/", "/a/../b", "/a/%2e%2e/b", "/a#b", ":0/a", ":99999/a", "@b.example/a", "/é", "/" + "a" * 500]
)
def test_an_address_is_checked_as_a_string_first(rest):
    assert checked_address("https://a.example/client.json").host == "a.example"
    for address in (f"https://a.example{rest}", "http://a.example/client.json"):
        with pytest.raises(InvalidArgument, match="needs an https address"):
            checked_address(address)
