"""Whether two statements look like rivals or duplicates. Most that read alike are neither."""

from typing import NamedTuple

from gcontext.search.kindred import EVERYDAY, KIN, KINDS, SAME, SIDES, SINGLE
from gcontext.search.languages import stem
from gcontext.search.statement import NAME, NUMBER, Statement

_ROLES = {stem(word, 0) for word in "owns leads maintains manages heads responsible".split()}  # noqa: SIM905
# What one thing can do to many: `Ines knows Rust` leaves `Ines knows Python` true.
_OF_MANY = _ROLES | {
    stem(word, 0)
    for word in "knows likes speaks supports contains includes needs depends calls accepts offers visited added "  # noqa: SIM905
    "fixed wrote see".split()
}


class PairVerdict(NamedTuple):
    """`strength` is from 0 to 1."""

    kind: str
    strength: float


class _Difference:
    """`frame` is how alike the two are apart from the values in which they differ."""

    def __init__(self, one: Statement, other: Statement) -> None:
        self.shared = set(one.terms) & set(other.terms)
        self.own = [set(said.terms) - self.shared for said in (one, other)]
        self.values = [own & set(said.values) for own, said in zip(self.own, (one, other), strict=True)]
        self.kinds = [
            {kind for term in values for kind in said.values[term]}
            for values, said in zip(self.values, (one, other), strict=True)
        ]
        self.kin = {
            term
            for ours, theirs in ((0, 1), (1, 0))
            for term in self.own[ours] - self.values[ours]
            if KIN.get(term, frozenset()) & (self.own[theirs] | self.shared)
        }
        self.words = [own - values - self.kin for own, values in zip(self.own, self.values, strict=True)]
        self.predicate = (self.shared - set(one.values) - set(other.values)) | self.kin
        name_parts = sum(len(name) - 1 for name in one.names if self.shared.issuperset(name))  # a name counts once
        alike = max(len(self.shared) - name_parts, bool(self.shared)) + 0.4 * len(self.kin)
        self.frame = alike / (alike + sum(map(len, self.words)) / 2) if alike else 0


def judge(one: Statement, other: Statement, *, loosely: bool) -> PairVerdict | None:
    """`loosely` allows for a change of mind in other words. In documents, that would find mostly noise."""
    difference = _Difference(one, other)
    if any(side & difference.own[0] and side & difference.own[1] for side in SIDES):
        return None
    found = [_by_wording(one, other, difference)] if difference.shared else []
    if one.tells_change != other.tells_change and difference.frame > (0 if loosely else 0.6):
        found.append(_by_change(other, one, difference) if other.tells_change else _by_change(one, other, difference))
    if loosely:
        found.append(_by_matter(one, other, difference))
    return max(filter(None, found), key=lambda verdict: verdict.strength, default=None)


def _by_wording(one: Statement, other: Statement, difference: _Difference) -> PairVerdict | None:
    shared, frame, (values, other_values) = difference.shared, difference.frame, difference.values
    strays = [set(said.subject) - shared - difference.kin for said in (one, other)]
    if any(strays):
        is_handed_over = (
            all(strays)
            and (strays == difference.own or one.tells_change or other.tells_change)
            and shared & _ROLES
            and len(shared) > 1
        )
        return PairVerdict("rival", 0.8) if is_handed_over else None
    if one.denies != other.denies:
        return (
            PairVerdict("rival", 0.9 * frame)
            if frame >= 0.8 and len(shared) > 1 and not values | other_values
            else None
        )
    if values and other_values:
        common = difference.kinds[0] & difference.kinds[1]
        is_one_of_many = shared & _OF_MANY and not (one.is_passive and other.is_passive) and NUMBER not in common
        if not common or is_one_of_many or (not difference.predicate and any(difference.words)):
            return None
        spots = max(_runs(one, values), _runs(other, other_values))
        sureness = (0.9 if common == {NAME} else 1) * 0.75 ** (spots - 1) * (1 if len(shared) > 1 else 0.85)
        sureness *= 0.7 if len(values | other_values) > 2 * len(shared) or all(difference.words) else 1
        # In `Friday is Ann Lee's day` and `Friday is Bob Roy's day`, the longer names are probably the subjects.
        is_mostly_names = common == {NAME} and max(map(len, difference.values)) >= len(shared) > 1
        are_two = is_mostly_names or all(any(shared.isdisjoint(name) for name in said.names) for said in (one, other))
        sureness *= 0.65 if are_two and not any(map(shared.issuperset, one.names)) else 1
        if (
            common == {NAME}
            and one.prepositions
            and other.prepositions
            and one.prepositions.isdisjoint(other.prepositions)
        ):
            return None  # made by one, and made in another
        return PairVerdict("rival", sureness * frame)
    if values or other_values or len(shared) < 2:
        return None
    if not all(difference.words):
        return PairVerdict("duplicate", frame**2 * (0.95 if any(difference.own) else 1))
    ending = one.terms[-1]
    if ending == other.terms[-1] and ending in one.values and ending not in one.subject and one.terms[0] in one.values:
        return PairVerdict("duplicate", 0.8 * frame)  # the same named thing, tied to the same value in other words
    is_last_word = difference.own == [{ending}, {other.terms[-1]}] and difference.predicate - set(one.subject)
    return PairVerdict("rival", 0.55) if is_last_word and not shared & _OF_MANY else None


def _by_change(new: Statement, old: Statement, difference: _Difference) -> PairVerdict | None:
    """`new` says that something has changed, so it may be worded quite unlike `old`."""
    about = [term for term in old.terms if term in difference.shared or not (term in old.values or term in EVERYDAY)]
    covered = sum(1 if term in difference.shared else 0.7 * (term in difference.kin) for term in about) / (
        len(about) or 1
    )
    subjects = [set(said.subject) - difference.shared - difference.kin for said in (new, old)]
    if all(subjects) and not {*new.terms, *old.terms} & _ROLES and covered < 0.75:
        return None
    swapped = difference.kinds[0] & difference.kinds[1]
    if (swapped and (difference.shared or swapped - {NAME, NUMBER}) and covered >= 0.5) or (
        new.denies != old.denies and covered >= 0.7
    ):
        return PairVerdict("rival", 0.45 + 0.5 * covered)
    is_same_matter = covered >= 0.6 and len(difference.shared) > 1 and all(difference.own)
    return PairVerdict("rival", 0.35 + 0.4 * covered) if is_same_matter else None


def _by_matter(one: Statement, other: Statement, difference: _Difference) -> PairVerdict | None:
    """They give different values of one kind for what seems to be the same thing."""
    swapped, shared = difference.kinds[0] & difference.kinds[1], difference.shared
    if not swapped - {NAME} or shared & _OF_MANY:
        return None
    matched = shared | difference.kin
    strays = [{term for term in said.subject if term not in matched and term not in KINDS} for said in (one, other)]
    is_about_one = any(said.subject and not stray for said, stray in zip((one, other), strays, strict=True))
    is_named_apart = any(
        NAME in said.values.get(term, ()) for said, stray in zip((one, other), strays, strict=True) for term in stray
    )
    tools = [
        {SAME.get(term, term) for term in values if KINDS.get(term, frozenset()) & swapped & SINGLE}
        for values in difference.values
    ]
    evidence = len(shared - EVERYDAY) + len(difference.kin - EVERYDAY) / 2
    if is_named_apart:
        return None
    if all(tools) and tools[0] != tools[1]:
        return PairVerdict("rival", min(0.8, 0.55 + 0.1 * evidence + 0.1 * (one.tells_change or other.tells_change)))
    is_told = one.tells_change or other.tells_change
    if (
        is_about_one
        and evidence + is_told + len(shared & EVERYDAY) / 2 >= 2
        and not (any(strays) and difference.frame > 0.7)
    ):
        return PairVerdict("rival", 0.45 + 0.25 * difference.frame + 0.05 * is_told)
    return None


def _runs(said: Statement, terms: set[str]) -> int:
    """In how many places these terms stand."""
    return sum(
        term in terms and before not in terms for before, term in zip(("", *said.terms), said.terms, strict=False)
    )
