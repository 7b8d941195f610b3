"""One spelling for all the addresses of a repository: HTTPS, SSH, scp-like, with or without a user, port or `.git`."""

import re
from pathlib import Path
from urllib.parse import unquote

_URL = re.compile(r"(?P<scheme>[a-z][a-z0-9+.-]*)://(?:[^/]*@)?(?P<host>\[[^\]]*\]|[^/:]*)(?::\d*)?(?P<path>.*)", re.I)
_SCP = re.compile(r"(?:[^/]*@)?(?P<host>\[[^\]]*\]|[^/\\:]{2,}):(?P<path>.*)")  # one letter is a Windows drive
# Forges that give one repository other paths or hosts for SSH than for HTTPS.
_SAME = (
    (r"^(?:www|ssh|altssh)\.", ""),
    (r"^(?:vs-ssh\.visualstudio\.com|dev\.azure\.com)/v3/", "dev.azure.com/"),
    (r"^([^./]+)\.visualstudio\.com/(?:defaultcollection/)?", r"dev.azure.com/\1/"),
    (r"/_git/", "/"),
    (r"^([^/]+)/scm/(?=[^/]+/[^/]+$)", r"\1/"),
)


def canonical(address: str, aliases: dict[str, str] | None = None) -> str:
    """`host/path` in lower case, or a path on this machine. It never holds credentials, and is its own result."""
    address = address.strip()
    match = _URL.fullmatch(address) or _SCP.fullmatch(address)
    if folder := local_folder(address):
        return _without_suffix(folder.as_posix())
    if match:
        host = match["host"].lower()
        address = f"{(aliases or {}).get(host, host)}/{unquote(re.split('[?#]', match['path'])[0])}"
    name = _without_suffix(re.sub("/+", "/", address.lower()))
    for pattern, replacement in _SAME:
        name = re.sub(pattern, replacement, name)
    return name


def local_folder(address: str, base: Path | None = None) -> Path | None:
    """The folder that an address names. A relative path is one only if there is a `base` for it."""
    if url := _URL.fullmatch(address):
        return Path(re.sub("^/(?=[A-Za-z]:)", "", unquote(url["path"]))) if url["scheme"].lower() == "file" else None
    if _SCP.fullmatch(address):
        return None
    if base:
        return base / (Path.home() / address[2:] if address.startswith("~/") else address)
    return Path(address) if Path(address).is_absolute() else None


def ssh_aliases(config: Path) -> dict[str, str]:
    """The real host behind each `Host` of an ssh config, as people with two accounts on one forge write them."""
    try:
        lines = config.read_text(encoding="utf-8", errors="replace").lower().splitlines()
    except OSError:
        return {}
    aliases: dict[str, str] = {}
    hosts: list[str] = []
    for keyword, *values in (words for line in lines if (words := re.findall(r'[^\s="]+', line))):
        if keyword in ("host", "match"):
            hosts = values if keyword == "host" else []
        elif keyword == "hostname" and values and "%" not in values[0]:
            aliases = dict.fromkeys(hosts, values[0]) | aliases
    return aliases


def _without_suffix(name: str) -> str:
    return name.rstrip("/").removesuffix(".git").rstrip("/")
