"""What keeps history's work in proportion. The ratios are in benchmarks/bench_growth.py."""

import itertools
import random

from gcontext.history.log import Filter
from gcontext.markdown.insertions import cut_out, inserted_bullets
from gcontext.markdown.merge import merge_notes
from tests.support import commit_files, fake_github_token


def test_a_change_to_a_large_note_is_summed_up_by_its_first_bullets(vault, folder, agent):
    lines = [f"- Service s{number} listens on port {number}.\n" for number in range(5_000)]
    commit_files(folder, {"big.md": "".join(lines)})
    commit_files(folder, {"big.md": "".join([f"- Key {fake_github_token()}\n", *lines[1:], "- Last\n"])})
    vault.propose(agent, "big.md", ["One more"])
    small, scattered, created = vault.history.for_agent(agent, Filter(path="big.md"))["changes"]
    assert (small["added"], "truncated" in small) == (["One more"], False)
    assert (scattered["added"], scattered["removed"]) == (["Key [REDACTED_SECRET_1]", "Last"], [lines[0][2:-1]])
    assert created["added"][:2] == [line[2:-1] for line in lines[:2]] and created["truncated"]


def test_cutting_out_an_insertion_gives_what_the_merge_would():
    rng, cuts = random.Random(0), 0
    shapes = ["- fact {}\n"] * 6 + ["  - sub {}\n", "\n## Part {}\n\n", "text {}\n", "\n"]
    numbers = itertools.count()

    def grown(lines):
        at = rng.randint(1, len(lines))
        return [*lines[:at], rng.choice(shapes).format(next(numbers)), *lines[at:]]

    for _ in range(150):
        versions = [["# Note\n\n- first\n"]]
        for _ in range(8):
            versions.append(grown(versions[-1]))
        before, after, today = ("".join(versions[index]).encode() for index in (5, 6, 8))
        if (bullets := inserted_bullets(before, after)) and (rest := cut_out(today, bullets)):
            cuts += 1
            assert rest.split() == merge_notes(after, today, before).data.split()
    assert cuts > 20
