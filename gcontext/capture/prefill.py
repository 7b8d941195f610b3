"""The text that the extension puts in a new chat, and how to recognise it when a chat comes back."""

import re

from gcontext.access.caller import Caller
from gcontext.app import Vault

# Plain words, because editors escape or swallow punctuation. extension/markers.json holds the same two.
START = "BEGIN GCONTEXT NOTES"
END = "END GCONTEXT NOTES"
_START, _END = (r"\s*".join(marker.split()) for marker in (START, END))

_INTRODUCTION = (
    "This is background from my notes: a map of what they hold (AGENTS.md), and who they are about (SOUL.md). "
    "You can't open or change the notes from this chat, so ask me for one if you need it. My message follows."
)


def prefill_text(vault: Vault, caller: Caller) -> str:
    """The caller's master map, worded for a chat that has no tools."""
    notes = vault.reader.master_map(caller, tools=False)
    notes = re.sub(f"{_START}|{_END}", lambda quoted: quoted[0].lower(), notes)
    return "\n\n".join([START, _INTRODUCTION, re.sub(r"\n{3,}", "\n\n", notes.replace("\r\n", "\n")).strip(), END])


def without_prefill(text: str) -> str:
    """What the person added. Where one marker was deleted, everything on that side of the other one goes."""
    if "GCONTEXT" not in text:
        return text
    text = re.sub(rf"{_START}.*?(?:{_END}|\Z)", "", text, flags=re.DOTALL)
    return re.split(_END, text)[-1].strip()
