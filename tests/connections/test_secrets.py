"""Reading secrets.env, and finding its values in output."""

import base64
import html
import json
import string
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gcontext.connections.output import Capture, fitted
from gcontext.connections.scrubbing import OutputScrubber, parts_of
from gcontext.redaction.python_source import find_secrets_in_python
from gcontext.redaction.secrets_file import SecretsFile
from tests.connections.support import VALUE
from tests.support import fake_github_token, noise

MARK = "[REDACTED_SECRET_1]"
AS_TYPED = """\
# a comment
export PLAIN=a=b#c  # why
  SPACED = 'costs $5 # each'
DOLLAR="${PLAIN} é"
EMPTY=

LINES="first
second"
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_the_file_is_read_as_people_write_it(tmp_path, encoding, line_end):
    (tmp_path / "secrets.env").write_bytes(AS_TYPED.replace("\n", line_end).encode(encoding))
    file = SecretsFile(tmp_path)
    expected = {"PLAIN": "a=b#c", "SPACED": "costs $5 # each", "DOLLAR": "${PLAIN} é", "LINES": "first\nsecond"}
    assert (file.values(), file.bad_lines()) == (expected, ())


def test_bad_lines_are_numbered_and_spoil_no_others(tmp_path):
    (tmp_path / "secrets.env").write_text("A=1\n\n\nB: 2\nloose\nC='open\nD=4\n")
    file = SecretsFile(tmp_path)
    assert (file.values(), file.bad_lines()) == ({"A": "1", "D": "4"}, (4, 5, 6))


ESCAPERS = [
    str,
    quote,
    quote_plus,
    html.escape,
    lambda value: quote(quote(value, safe="")),
    lambda value: json.dumps(value)[1:-1],
    lambda value: json.dumps(value, ensure_ascii=False)[1:-1].replace("/", "\\/"),
    lambda value: json.dumps(json.dumps(value)[1:-1])[1:-1],
    lambda value: repr(value)[1:-1],
    lambda value: repr(value.encode())[2:-1],
    lambda value: value.encode().hex(),
]
values = st.text(string.printable + "é€😀", min_size=1, max_size=30).map(lambda middle: f"k3y{middle}z9Qx")


@settings(max_examples=60)
@given(values)
def test_every_escaped_form_is_removed_whole(value):
    scrub = OutputScrubber([("KEY", value)])
    for escape in ESCAPERS:
        assert scrub(f"<< {escape(value)} >>") == f"<< {MARK} >>"
        assert len(escape(value).encode()) <= scrub.reach


@settings(max_examples=40)
@given(values, st.text("abc:", max_size=5), st.text("abc", max_size=2))
def test_base64_is_removed_at_any_offset(value, before, after):
    value *= 3
    scrub = OutputScrubber([("KEY", value)])
    data = (before + value + after).encode()
    for encoded in (base64.b64encode(data), base64.urlsafe_b64encode(data), base64.encodebytes(data).strip()):
        for text in (encoded.decode(), quote(encoded.replace(b"\n", b""), safe="")):
            start, mark, end = scrub(text).partition(MARK)
            assert mark and len(start) <= len(before) * 4 // 3 and len(end.replace("%3D", "=")) <= 6


def test_a_tiny_secret_is_removed_from_a_basic_header():
    header = "Basic " + base64.b64encode(b"ada:x7").decode()
    assert OutputScrubber([("PIN", "x7")])(f"x7, {header}.") == f"{MARK}, Basic {MARK}."


@pytest.mark.parametrize(
    ("value", "part"),
    [
        ("postgresql://ada:p%40ss%2Fw@db.example/x", "p@ss/w"),
        ("postgresql://ada:p%40ss%2Fw@db.example/x", "p%40ss%2Fw"),
        ("redis://:a@b/c@cache.example", "a@b/c"),
        ("postgresql://db.example/x?user=ada&password=glaze&sslmode=require", "glaze"),
        (r"host=db password='it\'s on' user=ada", "it's on"),
        ("host=db password=glaze user=ada", "glaze"),
        ("Server=db;Uid=ada;Pwd=two words;", "two words"),
        ("ada:glaze@tcp(db:3306)/x", "glaze"),
        ('{"type": "service", "private_key": "first line\\nsecond line"}', "second line"),
    ],
)
def test_the_telling_parts_of_a_value(value, part):
    assert part in parts_of(value)
    assert not parts_of(value) & {"ada", "service"}


def test_an_address_without_a_password_has_no_parts():
    assert parts_of("https://api.example.com:8443/v1") == set()


def test_overlapping_secrets_leave_nothing_between_them():
    assert OutputScrubber([("A", "abcdefgh"), ("B", "efghijkl")])("<abcdefghijkl>") == f"<{MARK}>"


@settings(max_examples=150)
@given(st.integers(0, 90), st.integers(1, 400), st.integers(1, 300), st.sampled_from(ESCAPERS))
def test_no_read_boundary_or_cut_lets_a_piece_through(padding, repeats, chunk, escape):
    scrub = OutputScrubber([("KEY", VALUE)])
    stdout, stderr = Capture(scrub, 400), Capture(scrub, 400)
    data = ("." * padding + f"{escape(VALUE)}." * repeats).encode()
    for start in range(0, len(data), chunk):
        stdout.add(data[start : start + chunk])
    shown, _, truncated = fitted(stdout, stderr, 400)
    assert len(shown) <= 400 and truncated == ("output cut" in shown)
    assert set(shown) <= set(MARK + "\n[... output cut ...]\n")


@pytest.mark.parametrize(
    ("source", "holds_one"),
    [
        ("connect(password=typed_in, api_key=api_key)", False),
        ('print("token:", len(value), "characters")', False),
        (f'connect(password="{noise(16)}")', True),
        (f"x = 1\r\n# password={noise(16)}\r\n", True),
        (f"connect(token={fake_github_token()})", True),
    ],
    ids=["variables", "label", "literal", "comment", "bare key"],
)
def test_variables_in_python_are_not_taken_for_secrets(source, holds_one):
    assert bool(find_secrets_in_python(source)) == holds_one


def test_the_limit_counts_characters_not_bytes():
    for count, cut in ((400, False), (401, True), (5_000, True)):
        stdout, stderr = Capture(OutputScrubber([]), 400), Capture(OutputScrubber([]), 400)
        stdout.add(("😀" * count).encode())
        shown, _, truncated = fitted(stdout, stderr, 400)
        assert (len(shown), truncated, "\ufffd" in shown) == (400, cut, False)
