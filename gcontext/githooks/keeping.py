"""Keeping the hooks in place for a vault that is being set up or served."""

import logging

from gcontext.errors import Busy
from gcontext.git.repository import Repository
from gcontext.githooks.install import Hooks

logger = logging.getLogger(__name__)


def keep_hooks(repository: Repository, *, anew: bool = False) -> None:
    """Unless `anew`, only what has stopped working is installed. A failure is a warning: the vault works without."""
    try:
        with repository.lock("hooks"):  # two editors may start their servers at once
            hooks = Hooks(repository.folder)
            if anew:
                hooks.install()
            else:
                hooks.keep_working(repository.config("core.hooksPath"))
    except (OSError, Busy) as error:
        logger.warning("The git hooks are not installed (%s). Mend that, then run `gcontext hooks install`.", error)
