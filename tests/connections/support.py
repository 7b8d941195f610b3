"""What the connection tests share: loopback stand-ins for services, and ways to build a connection."""

import json
import os
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from gcontext import Vault
from tests.support import call, local_client, noise

TOOLSETS = ("vault", "connections")
TOOLS = {"list_connections", "read_connection_file", "write_connection_file", "run_script", "run_adhoc_script"}
# It has characters that each encoding spells differently.
VALUE = f'{noise(12, seed="a")}/+ &"é={noise(12, seed="b")}'


def connected(folder, caller=None, **environ):
    """A client of the vault in `folder`, whose server has this process's environment and `environ`."""
    return local_client(Vault(folder, environ={**os.environ, **environ}), caller, TOOLSETS)


def manifest(name, secrets=(), deps=()):
    return f"name: {name}\ndescription: A test\nsecrets: {json.dumps(secrets)}\ndeps: {json.dumps(deps)}\n"


def set_secrets(folder, **values):
    lines = "".join(f"{name}={json.dumps(value, ensure_ascii=False)}\n" for name, value in values.items())
    (folder / "secrets.env").write_text(lines, encoding="utf-8")


async def write(client, path, content, **options):
    return await call(client, "write_connection_file", path=f"connections/{path}", content=content, **options)


async def build(client, name, secrets=(), deps=(), **scripts):
    await write(client, f"{name}/connection.yaml", manifest(name, secrets, deps))
    for script, code in scripts.items():
        await write(client, f"{name}/scripts/{script}.py", code)


async def adhoc(client, connection, code, **options):
    return await call(client, "run_adhoc_script", connection=connection, code=code, **options)


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


@contextmanager
def stand_in(answer):
    """An HTTP service on loopback. `answer(request)` gives a status, a body (bytes or JSON) and perhaps headers."""

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, body, *headers = answer(self)
            data = body if isinstance(body, bytes) else json.dumps(body).encode()
            self.send_response(status)
            for name, value in {"Content-Length": len(data), **dict(*headers)}.items():
                self.send_header(name, value)
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(data)

        do_GET = do_POST = do_HEAD = respond

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
