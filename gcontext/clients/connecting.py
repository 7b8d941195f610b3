"""`gcontext connect`: choosing how a client reaches the vault, and writing that down."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from gcontext.access.caller import Access, Role
from gcontext.access.probe import probe_mark
from gcontext.app import Vault
from gcontext.clients import claude_hooks
from gcontext.clients.address import base_url, local_url
from gcontext.clients.entries import occupant_of, option_in, present_entry
from gcontext.clients.settings_files import could_be_committed, write_setup
from gcontext.clients.snippets import NAME, TOKEN_VARIABLE, Client, Setup, http_setup, stdio_setup
from gcontext.errors import Conflict, Forbidden, GcontextError, InvalidArgument, clip
from gcontext.launch import own_command
from gcontext.vault.projects import named_project

if TYPE_CHECKING:
    from gcontext.clients.probe import Connected

WAYS_ROUND = (
    "Keep both with --name NAME, lay your own vault over the team's with `--vault TEAM connect CLIENT --personal "
    "YOURS`, or pass --replace."
)


@dataclass
class ClientConnection:
    """Over stdio it has a `command`. Over HTTP it has a `route`, and a `token` unless the route is a link."""

    setup: Setup
    command: list[str] | None = None
    route: str = "/mcp"
    token: str | None = None
    minted: str | None = None
    written: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def test(self, vault: Vault) -> "Connected":
        import anyio

        from gcontext.clients.probe import check_http, check_stdio  # the SDK takes a second to import

        if self.command:
            return anyio.run(check_stdio, self.command, vault.environ)
        return anyio.run(check_http, local_url(vault) + self.route, self.token, probe_mark(vault.keyring))

    def describe(self) -> dict[str, Any]:
        setup = self.setup
        return {
            "client": setup.client.id,
            "name": setup.name,
            "file": setup.file,
            "entry": setup.entry,
            "snippet": setup.snippet,
            "command": setup.command,
            "install_link": setup.install_link,
            "token_id": self.minted,
            "written": [str(file) for file in self.written],
            "notes": [note for note in (setup.note, *self.notes) if note],
        }


def connect(
    vault: Vault,
    client: Client,
    file: Path | None = None,
    *,
    http: bool = False,
    scripts: bool = False,
    role: str | None = None,
    access: str | None = None,
    capture: bool = False,
    name: str = NAME,
    personal: Path | None = None,
    project: str | None = None,
    overwrite: bool = False,
) -> ClientConnection:
    """Work out a client's settings, and merge them into `file` if one is given.

    Another vault's entry of the same `name` is refused, unless `overwrite`.
    """
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,47}", name):
        raise InvalidArgument(f"a server can't be called '{clip(name)}'", "Use up to 48 letters, digits and hyphens.")
    present = present_entry(client, file, name) if file else {}
    occupant = occupant_of(present, vault)
    if occupant and occupant.is_live and not overwrite:
        raise Conflict(f"`{name}` in {file} is {occupant.title}, so nothing was changed", WAYS_ROUND)
    if project:
        project = named_project(vault.store.view(vault.agent()), project)
    places = _words({"--personal": personal and str(personal.resolve()), "--project": project})
    if client.id == "chatgpt" or http:
        if scripts and client.id == "chatgpt":
            raise Forbidden("connections are never offered through a link", "Leave out --scripts.")
        if personal:
            raise InvalidArgument("a personal vault is never served over HTTP", "Connect a local client over stdio.")
        made = _over_http(vault, client, file, role, access, name, project)
        if scripts:
            made.notes.append(
                "For scripts, set `allow_http_scripts` and serve with --toolsets vault,ledger,connections."
            )
    else:
        made = _over_stdio(vault, client, scripts, role, access, name, places)
    if occupant:
        made.notes.append(f"`{name}` was {occupant.title}. That entry is replaced.")
    elif (former := option_in(present, "--personal")) and not personal:
        made.notes.append(f"The personal vault in {former} is no longer part of it. Pass --personal to keep it.")
    if file:
        try:
            write_setup(file, made.setup)
        except (GcontextError, OSError):
            if made.minted:  # nobody has seen it
                vault.tokens.revoke(vault.owner(), made.minted)
            raise
        made.written.append(file)
        if client.id == "claude-code":
            # The hooks hold this machine's paths, so in a project they go in the file that isn't shared.
            hooks_file = (
                file.parent / ".claude" / ("settings.local.json" if file.name == ".mcp.json" else "settings.json")
            )
            reads_as = vault.tokens.authenticate(made.token).role if made.token else Role(role or Role.OWNER)
            claude_hooks.install(
                hooks_file,
                vault.repository.folder,
                capture=capture,
                role=reads_as,
                options=[*places, *(["--name", name] if name != NAME else [])],
                replacing=occupant.folder if occupant else None,
            )
            made.written.append(hooks_file)
    return made


def _words(options: dict[str, str | None]) -> list[str]:
    return [word for option, value in options.items() if value for word in (option, value)]


def _over_stdio(
    vault: Vault, client: Client, scripts: bool, role: str | None, access: str | None, name: str, places: list[str]
) -> ClientConnection:
    options = {"--toolsets": "vault,ledger,connections" if scripts else None, "--role": role, "--access": access}
    command = [*own_command(vault.repository.folder), "serve", "--stdio", *_words(options), *places]
    made = ClientConnection(stdio_setup(client, command, name), command)
    if client.id == "generic":
        made.notes.append(f"For Streamable HTTP at {base_url(vault)}/mcp with a bearer token, add --http.")
    return made


def _over_http(
    vault: Vault,
    client: Client,
    file: Path | None,
    role: str | None,
    access: str | None,
    name: str,
    project: str | None,
) -> ClientConnection:
    if client.id == "claude-desktop":
        raise InvalidArgument("Claude Desktop's settings file only starts local servers", "Leave out --http.")
    served_at, link = base_url(vault), client.id == "chatgpt"
    # A token that is already there has rights of its own, which --role and --access could not narrow.
    token, minted = None if link or role or access else vault.environ.get(TOKEN_VARIABLE), None
    if token:
        vault.tokens.authenticate(token)
    else:
        rights = Role(role) if role else None, Access(access) if access else None
        new = vault.tokens.create(vault.owner(), client.title, role=rights[0], access=rights[1], link=link)
        token, minted = new.token, new.record.id
    query = f"?project={quote(project)}" if project else ""
    if link:
        route = f"/api/mcp/k/{token}{query}"
        return ClientConnection(http_setup(client, served_at + route, None), route=route, minted=minted)
    setup = http_setup(client, f"{served_at}/mcp{query}", token, name)
    if file and client.variable and could_be_committed(file):
        note = f"{file} could be committed, so it names a variable instead of the token. Set it:\n"
        referring = http_setup(client, f"{served_at}/mcp{query}", client.variable % TOKEN_VARIABLE, name)
        setup = replace(referring, note=f"{note}export {TOKEN_VARIABLE}={token}")
    return ClientConnection(setup, token=token, minted=minted)
