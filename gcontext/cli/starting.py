"""Starting quickly. A client waits for a stdio server, and nearly all of that wait is imports."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module


@contextmanager
def loading() -> Iterator[None]:
    """Around a server's imports, before it has threads. They make no garbage, so none is looked for."""
    gc.disable()
    try:
        _import_sdk()
        yield
    finally:
        gc.freeze()
        gc.enable()


def _import_sdk() -> None:
    """It defines hundreds of models, for every revision of the protocol. This builds only those that get used."""
    from pydantic import BaseModel  # not for `--help`

    BaseModel.model_config["defer_build"] = True
    try:
        import_module("mcp")
    finally:
        del BaseModel.model_config["defer_build"]
