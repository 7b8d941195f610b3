"""Checks for `gcontext verify` and for hooks. Each yields one sentence per fault, and nothing when all is well."""

import hashlib
import json
from collections.abc import Iterator

from gcontext.errors import GcontextError, clip
from gcontext.git.objects import Snapshot
from gcontext.git.repository import Repository
from gcontext.ledger import layout
from gcontext.ledger.archive import Archive
from gcontext.ledger.links import parse_link
from gcontext.ledger.purges import PURGES, main_of, purged
from gcontext.ledger.timeline import Segment, read_description


def content_faults(repository: Repository, context_id: str, tip: str) -> Iterator[str]:
    """At `tip`: seq is gapless, evidence matches its hash, and what events cite is there."""
    snapshot = repository.snapshot(tip)
    try:
        read_description(snapshot, context_id)
    except GcontextError as error:
        yield error.cause
    for fault in (*_order_faults(snapshot), *_evidence_faults(snapshot)):
        yield f"ledger/{context_id}: {fault}"


def _order_faults(snapshot: Snapshot) -> Iterator[str]:
    expected: int | None = 1
    for path, entry in snapshot.files(layout.EVENTS):
        if not layout.SEGMENT_NAME.fullmatch(entry.name):
            yield f"{clip(path)} is not a segment"
            continue
        first, data = int(entry.name[:10]), snapshot.objects.blob(entry.id)
        if expected not in (None, first):
            yield f"{path} starts at seq {first}, where {expected} is due"
        try:
            expected = Segment(first, b"", ()).grown_to(data).end
        except ValueError as problem:
            expected = None
            yield f"in {path}, {problem}"
            continue
        for event in (json.loads(line) for line in data.split(b"\n") if b'"evidence_ids"' in line):
            for cited in map(str, event.get("evidence_ids") or ()):
                if not snapshot.entry(layout.evidence_path(cited)):
                    yield f"event {event['seq']} cites the missing evidence {clip(cited)}"


def _evidence_faults(snapshot: Snapshot) -> Iterator[str]:
    for path, entry in snapshot.files(layout.EVIDENCE):
        if hashlib.sha256(snapshot.objects.stored(entry.id)).hexdigest() != entry.name:
            yield f"{clip(path)} doesn't match its hash"


def history_faults(repository: Repository, context_id: str, tip: str, since: str | None = None) -> Iterator[str]:
    """Each commit after `since` only adds: lines at the end of a segment, new files, or the close."""
    closed = bool(since) and _is_closed(repository, since or "", context_id)
    for commit in repository.git.commits([tip, *([f"^{since}"] if since else [])]):
        faults: list[str | None] = ["is a merge"] if len(commit.parents) > 1 else []
        for path, olds, new in commit.changes:
            fault = _change_fault(repository, path, olds[0], new)
            if path == layout.CONTEXT_FILE and olds[0] and not fault:
                closed = True
            else:
                faults.append(fault or ("writes after the context was closed" if closed else None))
        yield from (f"ledger/{context_id}: commit {commit.id} {fault}" for fault in faults if fault)


def _is_closed(repository: Repository, commit: str, context_id: str) -> bool:
    try:
        return bool(read_description(repository.snapshot(commit), context_id)[0].closed_at)
    except GcontextError:
        return False


def _change_fault(repository: Repository, path: str, old: str | None, new: str | None) -> str | None:
    folder, _, name = path.partition("/")
    pattern = {layout.EVENTS: layout.SEGMENT_NAME, layout.EVIDENCE: layout.EVIDENCE_ID}.get(folder)
    if old is None:
        belongs = path == layout.CONTEXT_FILE or (pattern and pattern.fullmatch(name))
        return None if belongs else f"adds {clip(path)}, which is no part of a ledger"
    if new is None:
        return f"removes {clip(path)}"
    before, after = repository.objects.blob(old), repository.objects.blob(new)
    if folder == layout.EVENTS:
        return None if after.startswith(before) else f"rewrites events in {clip(path)}"
    return None if path == layout.CONTEXT_FILE and _only_closes(before, after) else f"changes {clip(path)}"


def _only_closes(before: bytes, after: bytes) -> bool:
    try:
        old, new = json.loads(before), json.loads(after)
        closing = {"version": old["version"] + 1, "closed_at": new["closed_at"]}
        return bool(new["closed_at"] and not old["closed_at"] and new == old | closing)
    except (ValueError, KeyError, TypeError):
        return False


def purge_faults(repository: Repository) -> Iterator[str]:
    main = main_of(repository)
    records = PURGES.all(main)
    for entry in main.children(PURGES.folder):
        name = entry.name.removesuffix(".json")
        if name not in records or records[name].context_id != name:
            yield f"{PURGES.folder}/{clip(entry.name)} is not a valid purge record"


def link_fault(repository: Repository, source: str | None, source_hash: str | None) -> str | None:
    """For a commit's `Source` and `Source-Hash` trailers. Free text, and a link into a purged context, are fine."""
    try:
        link = parse_link(source)
        if link is None:
            return None
        context_id, seq = link
        archive, purge = Archive(repository), purged(repository).get(context_id)
        if purge and 0 < seq <= purge.max_seq and not repository.tip(layout.BRANCHES + context_id):
            return None
        if archive.event(context_id, seq).sha256 != source_hash:
            return f"the event {source} is not the one that was cited: its hash differs"
    except GcontextError as error:
        return f"the source {clip(source or '')} is broken: {error.cause}"
    return None


def link_faults(repository: Repository, ref: str) -> Iterator[str]:
    """Every source link in the history of `ref`."""
    for commit in repository.git.ids("rev-list", "--grep=^Gcontext-Source-Hash: ", ref, "--"):
        trailers = repository.commit(commit).message.trailers
        if fault := link_fault(repository, trailers.get("Source"), trailers.get("Source-Hash")):
            yield f"commit {commit}: {fault}"
