"""The edits by which a person settles two rival or duplicate facts."""

from gcontext.facts.findings.finding import Quote
from gcontext.markdown.facts import fact_key
from gcontext.vault.change import Edit, EditFacts, Splice
from gcontext.vault.fact_lines import facts_by_line
from gcontext.vault.intake import Intake
from gcontext.vault.view import View


def keeping(view: View, staying: Quote, going: Quote) -> list[Edit]:
    if not _is_bullet(view, going):
        return [Splice(going.path, going.text, "")]
    # `replaces` takes out every bullet with these words, so one has to be put back.
    is_copy = staying.path == going.path and fact_key(staying.text) == fact_key(going.text)
    back = (staying.text,) if is_copy and _is_bullet(view, staying) else ()
    return [EditFacts(going.path, back, replaces=(going.text,))]


def merging(view: View, intake: Intake, staying: Quote, going: Quote, text: str) -> list[Edit]:
    """`text` takes the place of `staying`."""
    facts = intake.facts("the merged fact", [text])
    for kept, other in ((staying, going), (going, staying)):
        if facts == (kept.text,):
            return keeping(view, kept, other)
    if not _is_bullet(view, staying):
        return [*keeping(view, staying, going), Splice(staying.path, staying.text, " ".join(text.split()))]
    if staying.path == going.path and _is_bullet(view, going):
        return [EditFacts(staying.path, facts, replaces=tuple(dict.fromkeys([staying.text, going.text])))]
    return [*keeping(view, staying, going), EditFacts(staying.path, facts, replaces=(staying.text,))]


def _is_bullet(view: View, quote: Quote) -> bool:
    return any(fact.is_bullet and fact.text == quote.text for fact in facts_by_line(view, quote.path).values())
