"""Whole journeys, through real servers and the command line, against services that the tests start on loopback."""

import base64
import json
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import parse_qsl, quote, urlsplit

import anyio
import pytest

from gcontext import Vault
from gcontext.connections.service import Connections
from gcontext.connections.starters import starter_files
from tests.connections.support import TOOLS, VALUE, adhoc, build, connected, is_running, manifest, set_secrets, stand_in
from tests.support import (
    GCONTEXT,
    call,
    cli_json,
    commit_files,
    eventually,
    everything_stored,
    git,
    http_client,
    http_server,
    noise,
    run_cli,
    stdio_client,
    write_files,
)

pytestmark = pytest.mark.anyio
KEY = noise(40, seed="service")
BASIC = base64.b64encode(f"ada:{VALUE}".encode()).decode()

CALL = """\
import base64, os, urllib.request
key, word = os.environ["KEY"], os.environ["WORD"]
headers = {
    "bearer": {"Authorization": "Bearer " + key},
    "header": {"X-Api-Key": key},
    "basic": {"Authorization": "Basic " + base64.b64encode(f"ada:{word}".encode()).decode()},
}[os.environ["PARAM_AUTH"]]
print(urllib.request.urlopen(urllib.request.Request(os.environ["PARAM_URL"], headers=headers)).read().decode())
"""
CARELESS = """\
import base64, json, os, sys, time, urllib.parse
for value in os.environ["KEY"], os.environ["WORD"]:
    print(value, json.dumps(value), urllib.parse.quote(value), base64.b64encode(value.encode()))
    for char in value:
        sys.stderr.write(char)
        time.sleep(0.001)
print(open(os.environ["PARAM_FILE"]).readlines()[-1])
raise RuntimeError(os.environ["KEY"])
"""


def echo_if_known(request):
    """A service that is careless enough to send credentials back."""
    sent = request.headers.get("Authorization") or request.headers.get("X-Api-Key")
    wanted = {"/bearer": f"Bearer {KEY}", "/header": KEY, "/basic": f"Basic {BASIC}"}[request.path]
    return (200, {"welcome": sent}) if sent == wanted else (401, {})


async def test_three_kinds_of_auth_over_http_leave_no_trace(vault, folder):
    write_files(folder, {".git/gcontext/local.yaml": "allow_http_scripts: true\n"})
    other = noise(8, seed="other")
    set_secrets(folder, KEY=KEY, WORD=VALUE, OTHER=other)
    options = "--toolsets", "vault,connections"
    with stand_in(echo_if_known) as service, http_server(folder, *options, command=("-v", "serve")) as server:
        token = vault.tokens.create(vault.owner(), "laptop").token
        async with http_client(f"{server.url}/mcp", token) as client:
            await build(client, "shop", ["KEY", "WORD"], call=CALL, careless=CARELESS)
            replies = [await call(client, "list_connections", name="shop")]
            for auth in ("bearer", "header", "basic"):
                params = {"auth": auth, "url": f"{service}/{auth}"}
                replies.append(await call(client, "run_script", path="connections/shop/scripts/call.py", params=params))
                assert json.loads(replies[-1]["stdout"])["welcome"].endswith("[REDACTED_SECRET_1]")
            params = {"file": str(folder / "secrets.env")}
            replies.append(await call(client, "run_script", path="connections/shop/scripts/careless.py", params=params))
            assert replies[-1]["stdout"].count("[REDACTED_SECRET_") == 9
            assert replies[-1]["stderr"].endswith("RuntimeError: [REDACTED_SECRET_1]\n")
            replies.append(await call(client, "search", query="shop"))
        link = vault.tokens.create(vault.owner(), "chat", link=True)
        async with http_client(link.mcp_url(server.url)) as client:
            assert not {tool.name for tool in (await client.list_tools()).tools} & TOOLS
        log = server.log
    shutil.rmtree(folder / ".git/gcontext/environments")  # only Python itself, and large
    seen = (json.dumps(replies) + log).encode() + everything_stored(folder)
    for secret in (KEY, other, VALUE[:12], VALUE[-12:], BASIC[8:], base64.b64encode(KEY.encode()).decode()):
        assert secret.encode() not in seen


async def test_cancelling_over_stdio_ends_the_script(vault, folder, tmp_path):
    code = "import os, time\nos.symlink(str(os.getpid()), os.environ['PARAM_MARK'])\ntime.sleep(300)"
    mark = tmp_path / "pid"
    async with stdio_client(folder, "--toolsets", "connections") as client:
        await build(client, "kiln")
        async with anyio.create_task_group() as calls:
            arguments = {"connection": "kiln", "code": code, "params": {"mark": str(mark)}, "timeout_seconds": 600}
            calls.start_soon(client.call_tool, "run_adhoc_script", arguments)
            await anyio.to_thread.run_sync(eventually, mark.is_symlink)
            calls.cancel_scope.cancel()
        await anyio.to_thread.run_sync(eventually, lambda: not is_running(os.readlink(mark)))
        assert (await adhoc(client, "kiln", "print('still here')"))["stdout"] == "still here\n"


@pytest.fixture
def postgres():
    """The port of a new PostgreSQL server, whose user `ada` has the password VALUE."""
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if initdb is None:
        pytest.skip("PostgreSQL is not installed")
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as home, socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        probe.close()
        write_files(home, {"word": VALUE})
        for path in (home, f"{home}/word") if user else ():
            shutil.chown(path, user)

        def run(program, *arguments):
            command = [Path(initdb).resolve().with_name(program), "-D", "data", *arguments]
            subprocess.run(command, cwd=home, user=user, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "ada", "--pwfile=word", "--auth=scram-sha-256", "-E", "UTF8", "--no-locale", "--no-sync")
        run("pg_ctl", "start", "-w", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k '' -F")
        try:
            yield port
        finally:
            run("pg_ctl", "stop", "-m", "immediate")


async def test_a_dsn_against_postgresql_with_a_real_dependency(postgres, vault, folder, owner):
    Connections(vault).add(owner, "orders", starter_files("orders", "postgres"))
    smoke_test = "connections/orders/scripts/test.py"
    async with connected(folder) as client:
        set_secrets(folder, ORDERS_DSN=f"postgresql://ada:{quote(VALUE, safe='')}@127.0.0.1:{postgres}/postgres")
        assert (await call(client, "run_script", path=smoke_test))["stdout"] == "Connected to postgres as ada\n"
        code = "import os, psycopg; print(psycopg.connect(os.environ['ORDERS_DSN']).info.password)"
        assert (await adhoc(client, "orders", code))["stdout"] == "[REDACTED_SECRET_1]\n"
        set_secrets(folder, ORDERS_DSN=f"postgresql://ada:{KEY}@127.0.0.1:{postgres}/postgres")
        failed = await call(client, "run_script", path=smoke_test)
        assert failed["exit_code"] == 1 and "password authentication failed" in failed["stderr"]


@pytest.mark.parametrize(
    ("name", "secret", "path", "header", "reply", "said"),
    [
        ("github", "GITHUB_TOKEN", "/user", f"Bearer {KEY}", {"login": "ada"}, "GitHub as ada"),
        ("linear", "LINEAR_API_KEY", "/graphql", KEY, {"data": {"viewer": {"name": "Ada"}}}, "Linear as Ada"),
        ("python-shop", "MY_PYTHON_SHOP_API_KEY", "/me", f"Bearer {KEY}", {}, "accepted"),
    ],
    ids=["github", "linear", "generic"],
)
async def test_the_http_starters(vault, folder, owner, name, secret, path, header, reply, said):
    def answer(request):
        return (200, reply) if (request.path, request.headers["Authorization"]) == (path, header) else (401, {})

    with stand_in(answer) as service:
        Connections(vault).add(owner, name, starter_files(name, base_url=service))
        async with connected(folder) as client:
            set_secrets(folder, **{secret: KEY})
            assert said in (await call(client, "run_script", path=f"connections/{name}/scripts/test.py"))["stdout"]
            set_secrets(folder, **{secret: KEY[::-1]})
            assert (
                "HTTP 401" in (await call(client, "run_script", path=f"connections/{name}/scripts/test.py"))["stderr"]
            )


def test_the_command_line(vault, folder):
    with stand_in(lambda request: (200, {})) as service:
        assert "SHOP_API_KEY=<value>" in run_cli(folder, "connection", "add", "shop", "--base-url", service).stdout
        assert "conflict: " in run_cli(folder, "connection", "add", "shop", expect=1).stderr
        assert "missing_secret: " in run_cli(folder, "connection", "test", "shop", expect=1).stderr
        set_secrets(folder, SHOP_API_KEY=KEY)
        assert run_cli(folder, "connection", "test", "shop").stdout.startswith("SHOP_API_KEY present\n")
    code = "import os, sys\nprint(sys.argv[1:], os.environ['PARAM_A'], os.environ['SHOP_API_KEY'])\nsys.exit(3)\n"
    write_files(folder, {"connections/shop/scripts/show.py": code})
    assert "+sys.exit(3)" in run_cli(folder, "connection", "trust", "shop", stdin="n\n", expect=1).stdout
    status = run_cli(folder, "status").stdout
    assert "shop: SHOP_API_KEY present; untrusted" in status and KEY not in status
    assert cli_json(folder, "connection", "trust", "shop")["changed"] == ["scripts/show.py"]
    done = run_cli(folder, "run", "shop/show", "--param", "a=b=c", "--limit", "5", "--", "--json", expect=1)
    assert done.stdout == "['--limit', '5', '--json'] b=c [REDACTED_SECRET_1]\n" and "code 3" in done.stderr
    assert cli_json(folder, "connection", "list")[0]["trusted"]
    assert git(folder, "status", "--porcelain") == ""


def test_trusting_without_a_terminal(vault, folder):
    script, query = "connections/shop/scripts/a.py", "connections/shop/scripts/a.sql"
    commit_files(folder, {"connections/shop/connection.yaml": manifest("shop", ["KEY"]), script: "", query: ""})
    run_cli(folder, "connection", "trust", "shop", stdin="\n", expect=1)
    command = [*GCONTEXT, "--vault", folder, "connection", "trust", "shop"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as never_answered:
        assert never_answered.wait(120) == 0
    assert (folder / "secrets.env").stat().st_mode & 0o777 == 0o600
    write_files(folder, {query: "select 1\n"})
    assert not cli_json(folder, "connection", "trust", "shop", "--dry-run")["trusted"]
    assert "scripts/a.sql" in run_cli(folder, "connection", "trust", "shop", expect=1).stderr


async def test_the_stripe_example(folder):
    refunds = {}
    payment = {"id": "pi_1", "amount": 900, "amount_received": 900, "currency": "usd", "status": "succeeded"}

    def stripe(request):
        url = urlsplit(request.path)
        if request.headers["Authorization"] != f"Bearer {KEY}":
            return 401, {}
        if request.command == "POST":
            refunds.setdefault(request.headers["Idempotency-Key"], (url.path, request.body))
            return 200, {"id": "re_1", "status": "succeeded"}
        later = dict(parse_qsl(url.query)).get("starting_after") == "in_1"
        return 200, {
            "/v1/balance": {"livemode": False, "available": [{"amount": 1050, "currency": "usd"}]},
            "/v1/invoices": {"data": [{"id": "in_2" if later else "in_1"}], "has_more": not later},
            "/v1/customers": {"data": [{"id": "cus_1", "name": "Ada"}], "has_more": False},
            "/v1/payment_intents": {"data": [payment]},
            "/v1/payment_intents/pi_1": payment,
        }[url.path]

    shutil.copytree(Path(__file__).parents[2] / "examples/ops-agent", folder)
    vault = Vault.init(folder)
    connections = Connections(vault)
    connections.trust(vault.owner(), connections.review(vault.owner(), "stripe"))
    set_secrets(folder, STRIPE_API_KEY=KEY)
    with stand_in(stripe) as service:
        async with connected(folder) as client:

            async def run(script, **params):
                path = f"connections/stripe/scripts/{script}.py"
                done = await call(client, "run_script", path=path, params={"base_url": service, **params})
                return done["stdout"] + done["stderr"]

            assert "1050 usd" in await run("test")
            assert "only for a stand-in" in await run("test", base_url=service.replace("127.0.0.1", "localhost"))
            assert [json.loads(line)["id"] for line in (await run("invoices")).splitlines()] == ["in_1", "in_2"]
            assert json.loads(await run("customer", email="ada@example.com"))["payments"][0]["id"] == "pi_1"
            assert "Would refund 900" in await run("refund", payment_intent="pi_1", reference="T-1") and not refunds
            for _ in range(2):
                assert "re_1" in await run("refund", payment_intent="pi_1", reference="T-1", amount=300, confirm=True)
    assert list(refunds.values()) == [("/v1/refunds", b"payment_intent=pi_1&amount=300")]
