"""How close two statements are by their words."""

import math

from gcontext.search.kindred import EVERYDAY, KIN, KINDS, SAME
from gcontext.search.statement import NAME, NUMBER, Statement

KIN_WEIGHT, TITLE_WEIGHT, NUMBER_WEIGHT, EVERYDAY_WEIGHT = 0.7, 0.6, 0.4, 0.55
SAME_NAME_BONUS, SAME_FRAME_BONUS = 1.3, 1.08


def closeness_of(
    new: Statement, old: Statement, title: Statement, *, rarity: dict[str, float], typical: float
) -> float:
    """A cosine of terms weighted by rarity, in which a kindred word or one of the note's title is part of a match."""

    def weight(term: str, said: Statement) -> float:
        kinds, base = said.values.get(term, ()), math.sqrt(rarity.get(term, typical))
        return base if NAME in kinds else damped(term, base) * (NUMBER_WEIGHT if NUMBER in kinds else 1)

    theirs = set(old.terms)
    product, spare = 0.0, theirs - set(new.terms)
    for term in new.terms:
        kin = KIN.get(term, frozenset())
        if term in theirs:
            product += weight(term, new) * weight(term, old)
        elif kin & spare:
            share, other = max((_kinship(term, other), other) for other in kin & spare)
            spare.discard(other)
            product += share * min(weight(term, new), weight(other, old)) ** 2
        elif term in title.terms or kin.intersection(title.terms):
            product += TITLE_WEIGHT * (1 if term in title.terms else KIN_WEIGHT) * weight(term, new) ** 2
    if not product or not theirs:
        return 0
    lengths = (math.hypot(*(weight(term, said) for term in said.terms)) for said in (new, old))
    bonus = SAME_NAME_BONUS if any(theirs.issuperset(name) for name in new.names) else 1
    return bonus * (SAME_FRAME_BONUS if new.prepositions & old.prepositions else 1) * product / math.prod(lengths)


def damped(term: str, weight: float) -> float:
    return weight * (EVERYDAY_WEIGHT if term in EVERYDAY else 1)


def _kinship(term: str, other: str) -> float:
    """`Postgres` for `MySQL` is as good as a match: it is just what a change of mind looks like."""
    is_same = SAME.get(term, term) == SAME.get(other, other)
    return 1 if is_same or KINDS.get(term, frozenset()) & KINDS.get(other, frozenset()) else KIN_WEIGHT
