"""A cancelled call over HTTP ends its script, in both protocol eras."""

import os

import anyio
import pytest

from tests.connections.support import adhoc, build, is_running
from tests.support import eventually, http_client, http_server, write_files

pytestmark = pytest.mark.anyio
CODE = "import os, time\nos.symlink(str(os.getpid()), os.environ['PARAM_MARK'])\ntime.sleep(300)"


async def test_cancelling_over_http_ends_the_script(vault, folder, owner, tmp_path):
    write_files(folder, {".git/gcontext/local.yaml": "allow_http_scripts: true\n"})
    token = vault.tokens.create(owner, "laptop").token
    with http_server(folder, "--toolsets", "connections") as server:
        for mode in ("auto", "legacy"):
            mark = tmp_path / mode
            arguments = {"connection": "kiln", "code": CODE, "params": {"mark": str(mark)}, "timeout_seconds": 600}
            async with http_client(f"{server.url}/mcp", token, mode=mode) as client:
                await build(client, "kiln")
                async with anyio.create_task_group() as calls:
                    calls.start_soon(client.call_tool, "run_adhoc_script", arguments)
                    await anyio.to_thread.run_sync(eventually, mark.is_symlink)
                    calls.cancel_scope.cancel()
                await anyio.to_thread.run_sync(eventually, lambda mark=mark: not is_running(os.readlink(mark)))
                assert (await adhoc(client, "kiln", "print('still here')"))["stdout"] == "still here\n"
        assert "Traceback" not in server.log
