"""What each kind of edit does to one note's text."""

from gcontext.errors import Conflict, NotFound, clip
from gcontext.markdown.facts import Fact, as_bullet_text, closest, fact_key
from gcontext.markdown.outline import Outline, Section, outline
from gcontext.markdown.splice import add_bullets, find_section, replace_bullets, section_title
from gcontext.names import fold
from gcontext.redaction.redactor import Redactor
from gcontext.vault import paths
from gcontext.vault.change import EditFacts, Splice
from gcontext.vault.lessons import key_of

DEFAULT_SECTION = "Notes"


def new_note(path: str) -> str:
    return f"# {section_title(as_bullet_text(paths.stem_of(path).replace('_', ' '))) or 'Note'}\n"


def with_facts(text: str, edit: EditFacts, redact: Redactor) -> str:
    """A fact that the section already has is left out. With no section named, so is one anywhere in the note."""
    note = outline(text)
    named = find_section(note, edit.section) if edit.section else None
    stale = _stale_bullets(note, named, edit, redact)
    in_place = bool(stale) and (edit.section is None or note.section_of(min(stale).start) is named)
    section = note.section_of(min(stale).start) if in_place else named if edit.section else _default(note)

    neighbours = note.bullets if edit.section is None else section.bullets if section else []
    going = {bullet.start for bullet in stale}
    present = {key_of(edit.path, bullet.text) for bullet in neighbours if bullet.start not in going}
    firsts: dict[str, str] = {}
    for fact in edit.facts:
        firsts.setdefault(key_of(edit.path, fact), fact)
    new = [fact for key, fact in firsts.items() if key not in present]

    text = replace_bullets(text, stale, new if in_place else ()) if stale else text
    if new and not in_place:
        if stale:
            section = find_section(outline(text), edit.section or "")
        text = add_bullets(text, section or edit.section or DEFAULT_SECTION, new)
    return text


def with_splice(text: str, edit: Splice) -> str:
    found = text.count(edit.old) if edit.old else 0
    if found != 1:
        raise Conflict(
            f"{edit.path} has '{clip(edit.old)}' {found} times, not once", "Read the note and copy more of its text."
        )
    return text.replace(edit.old, edit.new)


def _default(note: Outline) -> Section | None:
    return next((part for part in reversed(note.sections) if fold(part.title) == fold(DEFAULT_SECTION)), None)


def _stale_bullets(note: Outline, section: Section | None, edit: EditFacts, redact: Redactor) -> list[Fact]:
    """The bullets that `replaces` names: those in the given section if it has them, else anywhere in the note."""
    path = edit.path
    stale: dict[int, Fact] = {}
    for text in edit.replaces:
        matches = [bullet for bullet in note.bullets if key_of(path, bullet.text) == key_of(path, text)]
        if not matches and "[REDACTED_SECRET_" in text:
            matches = [bullet for bullet in note.bullets if _masked(redact(bullet.text)) == _masked(text)]
        if not matches:
            near = closest(text, (bullet.text for bullet in note.bullets), least=0.2)
            listed = "; ".join(f"'{clip(redact(bullet), 400)}'" for bullet in near)
            raise NotFound(
                f"{path} has no bullet '{clip(text)}'",
                f"Near matches: {listed}." if near else "Read the note and copy the bullet's text.",
            )
        inside = [bullet for bullet in matches if section and section.start <= bullet.start < section.end]
        stale |= {bullet.start: bullet for bullet in inside or matches}
    return list(stale.values())


def _masked(text: str) -> list[str]:
    """Placeholders are numbered within a call, so their numbers can't be compared across calls."""
    return [part.lstrip("0123456789") for part in fact_key(text).split("[redacted_secret_")]
