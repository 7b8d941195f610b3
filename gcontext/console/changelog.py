"""History as the pages show it, cached until the vault changes."""

import time
from collections import Counter
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

from gcontext import clock
from gcontext.console.site import Visit
from gcontext.console.templating import distinct_hues
from gcontext.history.changes import LoggedChange
from gcontext.history.log import Filter
from gcontext.memo import Memo

CHART_DAYS = 30
_CHART_AGENTS = 6
_CHART_CHANGES = 20_000
_VERBS = {
    "init": "set up",
    "edit": "edited",
    "merge": "merged",
    "undo": "undid a change to",
    "revert": "reverted a change to",
    "feedback": "recorded a lesson in",
}


class Log(NamedTuple):
    """`older` is what to pass as `before` for the next page, if there is one."""

    changes: list[dict[str, Any]]
    older: str | None


_logs: Memo[Log] = Memo(200)


def log(visit: Visit, only: Filter, limit: int, before: str = "") -> Log:
    def read() -> Log:
        page = visit.vault.history.log(visit.caller, only, limit=limit, before=before or None)
        return Log([_described(change) for change in page.changes], page.changes[-1].commit if page.has_more else None)

    return _logs.get((visit.cache_key, only, limit, before), read)


def _described(change: LoggedChange) -> dict[str, Any]:
    described = change.describe()
    verb = "wrote to" if described["added"] or not described["removed"] else "retracted from"
    lines = [("plus", text) for text in described["added"]] + [("minus", text) for text in described["removed"]]
    return described | {
        "verb": _VERBS.get(described["op"], verb),
        "notes": [note.path for note in change.notes],
        "gone": {note.path for note in change.notes if note.new is None},
        "lines": lines,
        "by_agent": bool(change.event.trailers.get("Agent")),
    }


class Bar(NamedTuple):
    day: int
    bottom: int
    height: int
    hue: str
    label: str


@dataclass(frozen=True)
class Chart:
    """Writes a day, stacked by agent. `totals` leaves out the quietest agents, whose sum is `rest`."""

    bars: list[Bar]
    top: int
    totals: list[tuple[str, int]]
    rest: int
    hues: dict[str, str]
    first_day: int
    is_partial: bool


@dataclass
class _Tally:
    """The commit counted up to, and the writes by day and agent. One value, so that threads replace it whole."""

    counted: tuple[str, Counter[tuple[int, str]], bool] = field(default_factory=lambda: ("", Counter(), False))


_tallies: Memo[_Tally] = Memo(16)
_charts: Memo[Chart] = Memo(16)


def chart(visit: Visit) -> Chart:
    first_day = int(time.time()) // clock.DAY - CHART_DAYS + 1
    return _charts.get((visit.cache_key, first_day), lambda: _chart(*_count(visit, first_day), first_day))


def _count(visit: Visit, first_day: int) -> tuple[Counter[tuple[int, str]], bool]:
    """Only the commits that are new since the last count are read."""
    view, vault = visit.view, visit.vault
    tally = _tallies.get((vault, view.policy, visit.caller.role, vault.secrets.known()), _Tally)
    head, tip, objects = tally.counted[0], view.snapshot.commit or "", vault.repository.objects
    since, earlier, is_partial = (
        tally.counted
        if head and objects.exists(head) and objects.is_ancestor(head, tip)
        else (clock.iso(first_day * clock.DAY), Counter[tuple[int, str]](), False)
    )
    changes = list(islice(visit.vault.history.changes(view, Filter(since=since)), _CHART_CHANGES))
    counts = earlier.copy()
    for change in changes:
        if change.notes and (who := change.provenance())["op"] != "init":
            counts[change.event.time // clock.DAY, who["agent"] or who["author"] or ""] += 1
    tally.counted = tip, counts, is_partial or len(changes) == _CHART_CHANGES
    return tally.counted[1:]


def _chart(counts: Counter[tuple[int, str]], is_partial: bool, first_day: int) -> Chart:
    recent = {(day - first_day, who): n for (day, who), n in counts.items() if 0 <= day - first_day < CHART_DAYS}
    by_agent, by_day = Counter[str](), Counter[int]()
    for (day, agent), count in recent.items():
        by_agent[agent] += count
        by_day[day] += count
    totals = by_agent.most_common(_CHART_AGENTS)
    hues = distinct_hues(agent for agent, _ in totals)
    bars = []
    for day, total in by_day.items():
        parts = [(agent, hue, recent.get((day, agent), 0)) for agent, hue in hues.items()]
        parts.append(("others", "hue-rest", total - sum(count for _, _, count in parts)))
        date, bottom = clock.iso((first_day + day) * clock.DAY)[:10], 0
        for agent, hue, count in parts:
            bars += [Bar(day, bottom, count, hue, f"{date}, {agent}: {count:,}")] if count else []
            bottom += count
    rest = by_agent.total() - sum(count for _, count in totals)
    return Chart(bars, max(by_day.values(), default=0), totals, rest, hues, first_day * clock.DAY, is_partial)
