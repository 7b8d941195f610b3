import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gcontext.markdown.merge import merge_notes
from gcontext.markdown.outline import outline
from gcontext.markdown.splice import add_bullets, find_section, replace_bullets

BASE = "---\ntags: [a]\n---\n# Kiln\n\nProse.\n\n## Facts\n\n- a\n- b\n- c\n\n## Risks\n\n- r\n"


def merge(base, ours, theirs):
    merged = merge_notes(*(None if side is None else side.encode() for side in (base, ours, theirs)))
    return merged.data.decode(), merged


def placed(text):
    return [(section.title, bullet.text) for section in outline(text).sections for bullet in section.bullets]


def edited(text, steps, side):
    for number, (action, position, section) in enumerate(steps):
        note = outline(text)
        victim = note.bullets[position % len(note.bullets)] if note.bullets else None
        if action == "add" or victim is None:
            text = add_bullets(text, find_section(note, section) or section, [f"{side} {number}"])
        elif action == "move":
            text = replace_bullets(text, [victim])
            text = add_bullets(text, find_section(outline(text), section) or section, [victim.text])
        else:
            text = replace_bullets(text, [victim], [f"{side} {number}"] if action == "replace" else [])
    return text


steps = st.lists(
    st.tuples(
        st.sampled_from(["add", "add", "remove", "replace", "move"]),
        st.integers(0, 9),
        st.sampled_from(["Facts", "Risks", "New", "Facts > Sub"]),
    ),
    max_size=5,
)


@settings(max_examples=500)
@given(steps, steps, st.sampled_from(["\n", "\r\n"]))
def test_the_merge_loses_no_bullet_and_revives_none(our_steps, their_steps, ending):
    base = BASE.replace("\n", ending)
    ours, theirs = edited(base, our_steps, "ours"), edited(base, their_steps, "theirs")
    text, merged = merge(base, ours, theirs)
    was, mine, other = ({bullet for _, bullet in placed(side)} for side in (base, ours, theirs))
    assert merged.conflicts == []
    assert {bullet for _, bullet in placed(text)} == (mine & other) | ((mine | other) - was)
    assert set(placed(text)) <= set(placed(ours)) | set(placed(theirs))
    assert len(set(placed(text))) == len(placed(text))
    assert text.startswith(base[: base.index("## Facts")])
    assert text.count("\n") == text.count(ending)


@pytest.mark.parametrize(
    ("ours", "theirs", "expected"),
    [
        (("- c\n", "- c\n- x\n"), ("- c\n", "- c\n- y\n"), ("- c\n", "- c\n- x\n- y\n")),
        (("- c\n", "- c\n- Same.\n"), ("- a\n", "- same\n- a\n"), ("- c\n", "- c\n- Same.\n")),
        (("- c\n", ""), ("- c\n", "- c\n- y\n"), ("- c\n", "- y\n")),
        (("## Risks", "## Dangers"), ("- r\n", "- r\n- y\n"), ("## Risks\n\n- r\n", "## Dangers\n\n- r\n- y\n")),
        (("# Kiln", "# Oven"), ("Prose.", "Better."), ("# Kiln\n\nProse.", "# Oven\n\nBetter.")),
        (("\n## Risks\n\n- r\n", ""), ("- r\n", "- r\n- y\n"), ("- r\n", "- y\n")),
        (("[a]\n", "[a]\nx: 1\n"), ("[a]\n", "[a]\ny: NO\n"), ("[a]\n", "[a]\nx: 1\ny: NO\n")),
        (("- r\n", "- r\n\n## N\n\n- x\n"), ("- r\n", "- r\n\n## N\n\n- y\n"), ("- r\n", "- r\n\n## N\n\n- x\n- y\n")),
        (("- r\n", "- r\n- x\n"), ("- r\n", "- r\n\n## N\n\n- y\n"), ("- r\n", "- r\n- x\n\n## N\n\n- y\n")),
    ],
)
def test_clean_merges_give_the_text_that_a_person_would_write(ours, theirs, expected):
    text, merged = merge(BASE, BASE.replace(*ours), BASE.replace(*theirs))
    assert (text, merged.conflicts) == (BASE.replace(*expected), [])


def test_a_note_created_on_both_sides_merges():
    assert merge(None, "# N\n\n## Notes\n\n- x\n", "# N\n\n## Notes\n\n- y\n")[0] == "# N\n\n## Notes\n\n- x\n- y\n"


@pytest.mark.parametrize("old", ["Prose.", "[a]"])
def test_a_true_conflict_keeps_our_side_and_has_no_markers(old):
    text, merged = merge(BASE, BASE.replace(old, "Ours"), BASE.replace(old, "Theirs"))
    assert text == BASE.replace(old, "Ours")
    assert len(merged.conflicts) == 1


def test_two_replacements_of_one_fact_are_both_kept_and_reported():
    text, merged = merge(BASE, BASE.replace("- b", "- x"), BASE.replace("- b", "- y"))
    assert (text, merged.contested) == (BASE.replace("- b", "- x\n- y"), ["b"])


def test_deleting_a_note_that_the_other_side_changed_is_a_conflict():
    assert merge(BASE, BASE + "- x\n", None)[1].conflicts


def test_our_encoding_and_line_ends_win():
    ours = (BASE + "- x").replace("\n", "\r\n")
    merged = merge_notes(BASE.encode(), ours.encode("utf-16"), (BASE + "- é\n").encode())
    assert merged.data == (ours + "\r\n- é").encode("utf-16")


@pytest.mark.parametrize(
    ("base", "added", "reworded", "expected"),
    [
        ("one\n", "one\n\ntwo\n", "uno\n", "uno\n\ntwo\n"),
        ("one\n", "one\n\n- two\n", "uno\n", "uno\n\n- two\n"),
        ("one\n", "nil\n\none\n", "uno\ndos\n", "nil\n\nuno\ndos\n"),
        ("|a|\n|-|\n|1|\n", "|a|\n|-|\n|1|\n|3|\n", "|a|\n|-|\n|9|\n", "|a|\n|-|\n|9|\n|3|\n"),
    ],
)
def test_what_is_added_beside_reworded_prose_stays_in_its_place(base, added, reworded, expected):
    for ours, theirs in ((added, reworded), (reworded, added)):
        merged = merge_notes(base.encode(), ours.encode(), theirs.encode())
        assert (merged.data.decode(), merged.conflicts) == (expected, [])
