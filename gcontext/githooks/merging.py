"""The one merge, as git's merge driver."""

from contextlib import suppress

from gcontext.errors import InvalidArgument
from gcontext.git.wrapped import is_wrapped
from gcontext.markdown.encoding import decode
from gcontext.markdown.generated import around_block
from gcontext.markdown.lines import split_lines
from gcontext.markdown.merge import Merged, merge_notes


def merge_files(base: bytes, ours: bytes, theirs: bytes) -> Merged:
    if any(map(is_wrapped, (base, ours, theirs))):  # git hands over what is stored
        return Merged(None, ["both sides changed a note under git-crypt or Git LFS, which only gcontext can merge"])
    merged = merge_notes(base, ours, theirs)
    # Nothing regenerates a map after a plain git merge, so its block takes both sides' entries too.
    blocks = [split_lines(around_block(decode(side).text)[1]) for side in (base, ours, theirs)]
    if merged.data and blocks[1] and blocks[2]:
        inside = merge_notes(*("".join(lines[1:-1]).encode() for lines in blocks))
        note = decode(merged.data)
        before, _, after = around_block(note.text)
        block = blocks[1][0] + (inside.data or b"").decode() + blocks[1][-1]
        with suppress(InvalidArgument):
            merged.data = note.encode(before + block + after)
    return merged
