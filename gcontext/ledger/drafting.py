"""From what an agent sent to an event that is ready to store, and telling a repeat from a conflict."""

import hmac
import json
from collections.abc import Sequence

from gcontext.access.signing import Keyring
from gcontext.errors import Conflict
from gcontext.ledger import intake
from gcontext.ledger.capabilities import Grant
from gcontext.ledger.model import Draft, Event, json_line

_PURPOSE = "ledger dedup"


class Drafter:
    """For one call. Hashes are keyed, so that a clone gives no way to test a guess at a redacted secret."""

    def __init__(self, keyring: Keyring, scrub: intake.Scrubber, grant: Grant, kind: str, payload: object) -> None:
        self._keyring = keyring
        self._scrub = scrub
        self._grant = grant
        self._kind = intake.check_text("kind", kind)
        self._payload = payload
        self.size = intake.payload_size(payload)

    @property
    def redacted(self) -> int:
        return self._scrub.count

    def draft(self, dedup_key: str | None, urgent: bool, evidence_ids: Sequence[str] | None) -> Draft:
        scrub, grant, kind, payload = self._scrub, self._grant, self._kind, self._payload
        keys = [intake.check_text("dedup_key", dedup_key, intake.DEDUP_KEY_CHARS)] if dedup_key else []
        cited = intake.check_list("evidence_ids", evidence_ids)
        fingerprint = None
        if scrub.finds_any([kind, *keys, *intake.texts_in(payload)]):
            kind, payload = scrub(kind), scrub.json(payload)
            if dedup_key and scrub.count:
                fingerprint = self._hashes(_canonical(self._kind, self._payload))[0]
            if dedup_key and scrub(dedup_key) != dedup_key:
                # Keys that differ only in their secret must stay apart, and its number can't depend on the payload.
                shown = scrub.afresh()(dedup_key)
                keys = [f"{shown}~{mac[-16:]}" for mac in self._hashes(dedup_key)]
        fields = {"producer_id": grant.producer_id, "kind": kind, "payload": payload, "urgent": bool(urgent)}
        optional = {"dedup_key": keys and keys[0], "evidence_ids": cited, "fingerprint": fingerprint}
        body = json_line(fields | {name: value for name, value in optional.items() if value})
        return Draft(grant.version, grant.producer_id, kind, bool(urgent), tuple(keys), cited, body)

    def check_repeats(self, first: Event) -> None:
        stored = json.loads(first.line)
        keys = self._keyring.keys()
        sent = _canonical(self._kind, self._payload)
        if (fingerprint := stored.get("fingerprint")) is None:
            if sent == _canonical(stored["kind"], stored["payload"]):
                return
        elif any(hmac.compare_digest(fingerprint, mac) for mac in self._hashes(sent)):
            return
        elif all(key.id != fingerprint.partition(".")[0] for key in keys):
            raise Conflict(
                f"event {first.seq} has this dedup_key and a redacted secret, and the key to compare them was retired",
                "Pull that event. If yours is another, give it a new dedup_key.",
            )
        raise Conflict(
            f"event {first.seq} has this dedup_key with another kind or payload",
            "Events never change: append the correction with a new dedup_key.",
        )

    def _hashes(self, text: str) -> list[str]:
        """By every key that verifies, the signing key first."""
        data = f"{self._grant.context_id}\0{text}".encode()
        keys = self._keyring.keys()
        return [f"{key.id}.{key.mac(_PURPOSE, data)}" for key in keys]


def _canonical(kind: str, payload: object) -> str:
    return json.dumps([kind, payload], sort_keys=True)
