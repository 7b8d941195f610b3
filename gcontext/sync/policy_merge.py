"""Merging gcontext.yaml. Whatever becomes of the rest, no folder ends up more open than both sides meant."""

import json
from collections.abc import Mapping

from gcontext import yamltext
from gcontext.markdown.encoding import decode
from gcontext.settings.shared import ROLES, FolderPolicy, parse_settings
from gcontext.yamltext import YamlProblem

Folders = Mapping[str, FolderPolicy]


def required_policies(base: Folders, ours: Folders, theirs: Folders) -> Folders:
    """For each folder, the policy of the side that changed who reads it; the stricter one if both did."""
    required = {}
    for key in ours.keys() | theirs.keys():
        changed = [side for side in (ours, theirs) if _rank(side.get(key)) != _rank(base.get(key))]
        policy = max((side.get(key) for side in changed or [ours]), key=_rank)
        if policy and _rank(policy):
            required[key] = policy
    return required


def upholds(data: bytes | None, required: Folders) -> bool:
    try:
        return not _too_open(parse_settings(data or b"").folders, required)
    except YamlProblem:
        return False


def tightened(data: bytes | None, required: Folders) -> bytes | None:
    """`data`, with its `folders` written anew if one of them is more open than `required`."""
    try:
        folders = dict(parse_settings(data or b"").folders)
    except YamlProblem:  # an invalid file closes the whole vault
        return data
    too_open = _too_open(folders, required)
    if not too_open:
        return data
    for key in too_open:
        present = folders.get(key, required[key])
        folders[key] = FolderPolicy(present.name, required[key].read, present.purpose, present.routing)
    block = "folders:\n" + "".join(f"  {_quoted(policy.name)}: {_flow(policy)}\n" for policy in folders.values())
    return yamltext.with_entry(decode(data or b"").text, "folders", block).encode()


def _too_open(folders: Folders, required: Folders) -> list[str]:
    return sorted(key for key, policy in required.items() if _rank(folders.get(key)) < _rank(policy))


def _rank(policy: FolderPolicy | None) -> int:
    return ROLES.index(policy.read) if policy and policy.read else 0


def _flow(policy: FolderPolicy) -> str:
    parts = [f"read: {policy.read}"] if policy.read else []
    parts += [
        f"{key}: {_quoted(text)}" for key, text in (("purpose", policy.purpose), ("routing", policy.routing)) if text
    ]
    return "{" + ", ".join(parts) + "}"


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
