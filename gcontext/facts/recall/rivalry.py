"""Which excerpts may have outdated which. That only orders them: both are shown, dated, and the caller judges."""

from collections.abc import Mapping, Sequence

from gcontext.facts.recall.result import Excerpt
from gcontext.search.recency import ALIKE, is_later, is_of_another, likeness

_CONTESTED, _MOST_RIVALS = 12, 6
SHARED_QUESTION, LEAST_QUESTION = 0.55, 0.3
"""Rivals have much the same words of the question: this share of the earlier one's, and of the best excerpt's."""


def link_rivals(excerpts: Sequence[Excerpt], weights: Mapping[str, float]) -> None:
    """Tell each of the best excerpts which later ones answer the question in the same terms.

    Where none has all of its words, those that have most of them will do, since a change is told in new words.
    """

    def weight(words: frozenset[str]) -> float:
        return sum(weights[word] for word in sorted(words))

    least = LEAST_QUESTION * max((weight(item.words) for item in excerpts), default=0)
    for earlier in excerpts[:_CONTESTED]:
        enough = max(least, SHARED_QUESTION * weight(earlier.words), 1e-9)
        later = [item for item in excerpts if follows(item, earlier) and weight(item.words & earlier.words) >= enough]
        later = [item for item in later if item.stands_alone or likeness(item.text, earlier.text) >= ALIKE]
        rivals = [item for item in later if item.words >= earlier.words]
        if later and not is_settled(earlier, excerpts):
            rivals += [item for item in later if not is_of_another(item.text, earlier.text, weights)]
        earlier.later = [*dict.fromkeys([*rivals, *earlier.later])][:_MOST_RIVALS]


def is_settled(item: Excerpt, excerpts: Sequence[Excerpt]) -> bool:
    """Whether it is plainly one of an old and a new fact, so that there is no need to guess at others."""
    return any(
        other.words == item.words
        and (follows(item, other) or follows(other, item))
        and likeness(item.text, other.text) >= ALIKE
        for other in excerpts
    )


def add_successor(excerpts: list[Excerpt], earlier: Excerpt, later: Excerpt, *, is_likely: bool) -> None:
    """`later` was found by the words of `earlier`. Its score counts from that one's."""
    if follows(later, earlier):
        score = earlier.score + later.score
        later = next((item for item in excerpts if (item.path, item.line) == (later.path, later.line)), later)
        if later in excerpts:
            later.score = max(later.score, score)
        else:
            later.score = score
            excerpts.append(later)
        if is_likely:
            earlier.later.append(later)


def follows(one: Excerpt, other: Excerpt) -> bool:
    """Notes that came in together, as in an import, are told apart by their own dates.

    What the caller's project says is not outdated by what is said elsewhere, nor is one vault by another.
    """
    if one.is_preferred < other.is_preferred or one.vault != other.vault:
        return False
    if one.day and other.day and (one.origin and one.origin.commit) == (other.origin and other.origin.commit):
        return one.day > other.day
    return is_later(one.origin, other.origin)
