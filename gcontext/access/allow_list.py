"""Matches of the secret rules that an owner has ruled to be no secret. Only their hashes are recorded."""

from dataclasses import asdict, dataclass
from typing import Any

from gcontext import clock
from gcontext.access.caller import Caller, Role
from gcontext.access.gate import Gate
from gcontext.access.records import Records
from gcontext.errors import InvalidArgument, NotFound, clip
from gcontext.files import Fresh, json_bytes
from gcontext.git.message import Message
from gcontext.git.repository import Repository
from gcontext.redaction.known import match_hash
from gcontext.redaction.redactor import Redactor
from gcontext.redaction.scanner import find_secrets
from gcontext.redaction.secrets_file import SecretsFile
from gcontext.settings.branch import find_vault_ref

_SHORT_ID = 12


@dataclass(frozen=True)
class Allowance:
    kind: str
    where: str | None
    by: str
    at: str

    @classmethod
    def parse(cls, data: dict[str, Any]) -> "Allowance":
        return cls(str(data["kind"]), data.get("where") and str(data["where"]), str(data["by"]), str(data["at"]))


_RECORDS = Records("allowed", Allowance.parse)


def secrets_of(repository: Repository) -> SecretsFile:
    """Its secrets.env, with the allow-list on the vault's branch, if it has one."""
    folder, ref = repository.root or repository.folder, find_vault_ref(repository)
    if ref is None:
        return SecretsFile(folder)
    ref_files = [repository.common_dir / ref, repository.common_dir / "packed-refs"]
    return SecretsFile(folder, Fresh(ref_files, lambda: frozenset(_allowances(repository, ref))).get)


def _allowances(repository: Repository, ref: str) -> dict[str, Allowance]:
    return _RECORDS.all(repository.snapshot(repository.tip(ref)))


class AllowList:
    def __init__(self, repository: Repository, ref: str, secrets: SecretsFile, gate: Gate) -> None:
        self._repository, self._ref, self._secrets, self._gate = repository, ref, secrets, gate

    def list(self, caller: Caller) -> dict[str, Allowance]:
        self._require_owner(caller)
        return {name[:_SHORT_ID]: record for name, record in _allowances(self._repository, self._ref).items()}

    def add(self, caller: Caller, text: str, *, path: str | None = None, line: int | None = None) -> str:
        """Allow the one match in `text`, or on that line of it, wherever it appears. Returns its id."""
        self._require_owner(caller)
        known = self._secrets.known()
        found = {
            text[start:end]: (kind, number)
            for start, end, kind in find_secrets(text, known)
            if line in (None, number := text.count("\n", 0, start) + 1)
        }
        place = f"{clip(path)}{f', line {line},' if line else ''}" if path else "that text"
        if not found:
            raise NotFound(f"{place} holds nothing that counts as a secret", "Give it with the words before it.")
        if len(found) > 1:
            lines = ", ".join(dict.fromkeys(str(number) for _, number in list(found.values())[:10]))
            raise InvalidArgument(
                f"{place} holds {len(found):,} matches (line {lines})", "Allow one at a time: PATH:LINE, or --text."
            )
        ((match, (kind, number)),) = found.items()
        record = Allowance(kind, path and f"{Redactor(known)(path)}:{number}", caller.member, clock.iso())
        self._commit(caller, match_hash(match), json_bytes(asdict(record)), "allow", "Allow the match")
        return match_hash(match)[:_SHORT_ID]

    def remove(self, caller: Caller, short_id: str) -> None:
        self._require_owner(caller)
        names = [name for name in _allowances(self._repository, self._ref) if short_id in (name[:_SHORT_ID], name)]
        if not names:
            raise NotFound(f"no match with the id {clip(short_id)} is allowed", "See `gcontext allow --list`.")
        self._commit(caller, names[0], None, "disallow", "No longer allow the match")

    def _require_owner(self, caller: Caller) -> None:
        caller.require_person("rule on what is a secret", Role.OWNER)
        self._gate.check()

    def _commit(self, caller: Caller, name: str, data: bytes | None, op: str, subject: str) -> None:
        message = Message(f"{subject} {name[:_SHORT_ID]}", caller.trailers(op))
        self._repository.transact(
            self._ref, lambda transaction: transaction.commit({_RECORDS.path(name): data}, message, caller.author())
        )
