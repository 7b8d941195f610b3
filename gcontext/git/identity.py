"""Who git says the person at this machine is."""

from gcontext.git.message import Identity
from gcontext.git.plumbing import Git


def stated_identity(git: Git) -> Identity | None:
    """The name and email that they gave git, and never its guess from the login and the host."""
    known = git.value("-c", "user.useConfigOnly=true", "var", "GIT_AUTHOR_IDENT")
    name, _, rest = known.partition(" <")
    email = rest.partition(">")[0]
    if not known:  # one of the two is missing
        name, email = (git.value("config", f"user.{key}") for key in ("name", "email"))
    name, email = (text.encode(errors="replace").decode() for text in (name, email))
    return Identity(name or email.partition("@")[0], email) if name or email else None
