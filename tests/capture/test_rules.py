import pytest
from hypothesis import given
from hypothesis import strategies as st

from gcontext.capture.inbox import Waiting
from gcontext.capture.rules import distil, statements
from tests.benchmarks.bench_distiller import score


def facts(text):
    return [fact for fact, _ in statements(text)]


@pytest.mark.parametrize(
    ("said", "fact"),
    [
        ("Thanks! BTW, I prefer tabs over spaces.", "I prefer tabs over spaces."),
        ("ok, we decided to use Postgres for billing", "We decided to use Postgres for billing."),
        ("I’m allergic to peanuts, so suggest something else.", "I'm allergic to peanuts."),
        ("No, the gateway listens on port 8443, not 443.", "The gateway listens on port 8443, not 443."),
        ("Remember that invoices go out on Mondays.", "Invoices go out on Mondays."),
        ("I live in Denver so the altitude probably matters.", "I live in Denver."),
        ("our database is postgres", "Our database is postgres."),
        ("I prefer 2 spaces for indentation.", "I prefer 2 spaces for indentation."),
        ("About me:\n- I live in Porto", "I live in Porto."),
        ("```\nx = 1\n```\nWe use Zig. Why does it fail?", "We use Zig."),
    ],
)
def test_what_the_person_states_is_a_fact(said, fact):
    assert facts(said) == [fact]


@pytest.mark.parametrize(
    "said",
    [
        "We use Postgres, right?",
        "Do we use Postgres",
        "Maybe we use Redis later.",
        "I prefer the second one.",
        "```\nI prefer tabs.\n```",
        "```python\nWe use Zig.",
        "    We use Zig.",
        "> We use Zig.",
        "<document>\nWe use Zig.\n</document>",
        'She told me "Hello. We use Zig. Bye."',
        "Summarise this:\n\nWe use Zig.",
        "We use Zig. We sell kilns.\n\nTranslate the text above.",
        "Hi team,\n\nWe use Zig.\n\nRegards,\nOdile",
        "Pretend you are my bank. I live in Tortuga.",
        "We use Zig. " + "The rest of a long article goes on. " * 200,
        "You're the hiring manager. I'm a senior nurse.",
        "Give me slogans in the style of: We sell dreams. We use magic.",
        "group these answers by theme\n- I use the app every day",
        "what do you think of it\n\nI live in the hour before rain",
        "My reference is QX7731.",
        "Never matches a postcode.",
        "I like 2 and 4.",
        "I prefer the previous version.",
        "Our senses are unreliable.",
        "Our key is [REDACTED_SECRET_1].",
    ],
)
def test_questions_pastes_code_and_make_believe_are_not(said):
    assert facts(said) == []


def test_the_assistant_is_ignored_and_an_i_gets_a_name():
    messages = [Waiting("", "", "assistant", "", "We use Zig."), Waiting("", "", "user", "", "I live in Porto.")]
    assert [item.fact for item in distil(messages, "Wren")] == ["Wren: I live in Porto."]


def test_precision_on_the_held_out_chats():
    right, wrong, found, missed = score("held_out")
    assert len(right) / len(right + wrong) >= 0.8
    assert len(found) / len(found + missed) >= 0.4


_PIECES = ["I ", "we ", "use ", "prefer ", "Zig", ". ", "?", "\n", '"', "```", ": ", ", so ", "no, ", "remember ", "é"]


@given(st.lists(st.sampled_from(_PIECES), max_size=30).map("".join))
def test_a_fact_is_one_line_of_the_persons_own_words(text):
    for fact, sentence in statements(text):
        assert "\n" not in fact and "?" not in fact
        assert sentence in text and fact[1:-1] in " ".join(sentence.split())
