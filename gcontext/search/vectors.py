"""Embeddings of notes' passages, kept by blob id in files that never change. Like the index, they are disposable."""

import io
import logging
import re
import secrets
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from gcontext.files import Fresh, write_atomically
from gcontext.markdown.header import read_header
from gcontext.search.analysis import header_lines, lines_of
from gcontext.search.batch import Array

if TYPE_CHECKING:
    from gcontext.search.model import Model

logger = logging.getLogger(__name__)

PASSAGE_CHARS = 400
GIST_LENGTH = 512
_MOST_PASSAGES, _MOST_FILES = 300, 64
_PIECE = re.compile(r".{1,800}(?:\s|$)|.{800}")
Embedded = tuple[str, Sequence[int], Sequence[Array]]
"""A blob, the first line of each of its passages, and their vectors."""


def passages(text: str) -> Iterator[tuple[int, str]]:
    """Runs of whole lines with the number of the first. Of front matter, only the title and TL;DR are prose."""
    header, skipped = read_header(text), header_lines(text)
    first, gathered = 0, f"{header.title} {header.tldr}".strip()
    for number, line in enumerate(lines_of(text)[skipped:], skipped + 1):
        for piece in filter(str.strip, _PIECE.findall(line)):
            first, gathered = first or number, f"{gathered} {piece.strip()}"
            if len(gathered) >= PASSAGE_CHARS:
                yield first, gathered
                first, gathered = 0, ""
    if gathered:
        yield first, gathered


def embed_note(blob: str, text: str, model: "Model") -> Embedded:
    if not model.knows(text):
        return blob, [0], [model.nothing]
    found = [passage for passage, _ in zip(passages(text), range(_MOST_PASSAGES), strict=False)] or [(0, "")]
    return blob, [line for line, _ in found], [model.embed(passage) for _, passage in found]


def blob_keys(blobs: Array) -> Array:
    """The first 64 bits of each blob id, which numpy can sort and search."""
    return np.ascontiguousarray(blobs[:, :8]).view(np.uint64).ravel()


class VectorFile:
    """One file's notes. `gists` are the directions of whole notes, for a quick first pass over all of them."""

    def __init__(self, blobs: Array, firsts: Array, lines: Array, vectors: Array) -> None:
        self.blobs, self.firsts, self.lines, self.vectors = blobs, firsts, lines, vectors
        sums = np.add.reduceat(vectors, firsts[:-1], dtype=np.float32)
        # Whole numbers this small multiply exactly in float32, so no score depends on a note's place in the matrix.
        self.gists = np.rint(sums * (GIST_LENGTH / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1)))

    def note(self, row: int) -> tuple[Array, Array]:
        held = slice(self.firsts[row], self.firsts[row + 1])
        return self.lines[held], self.vectors[held]


class Vectors:
    """One model's cache. Whoever calls `add` or `tidy` holds the vectors lock."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._open: dict[Path, VectorFile] = {}
        self._vector_files = Fresh([folder], self._load)

    def vector_files(self) -> tuple[VectorFile, ...]:
        return self._vector_files.get()

    def add(self, notes: Sequence[Embedded]) -> None:
        packed = io.BytesIO()
        np.savez(
            packed,
            blobs=np.frombuffer(bytes.fromhex("".join(blob for blob, _, _ in notes)), np.uint8).reshape(-1, 20),
            firsts=np.cumsum([0, *(len(lines) for _, lines, _ in notes)]),
            lines=np.concatenate([lines for _, lines, _ in notes]),
            vectors=np.concatenate([np.array(vectors) for _, _, vectors in notes]),
        )
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(self._folder / f"{secrets.token_hex(8)}.npz", packed.getvalue(), durable=False)

    def tidy(self, wanted: Array) -> None:
        """Once there are many files, make them one, with only the blobs whose keys are `wanted`."""
        vector_files, files = self.vector_files(), list(self._folder.glob("*"))
        if len(files) <= _MOST_FILES:
            return
        kept = [
            (bytes(vector_file.blobs[row]).hex(), *map(list, vector_file.note(row)))
            for vector_file in vector_files
            for row in np.flatnonzero(np.isin(blob_keys(vector_file.blobs), wanted)).tolist()
        ]
        if kept:
            self.add(kept)  # type: ignore[arg-type]
        for file in files:
            file.unlink(missing_ok=True)

    def _load(self) -> tuple[VectorFile, ...]:
        opened = {}
        for file in sorted(self._folder.glob("*.npz")):
            try:
                opened[file] = self._open.get(file) or _read(file)
            except Exception as error:  # noqa: BLE001 (a damaged archive can raise nearly anything)
                logger.info("Embeddings in %s can't be read, and will be made again: %s", file, error)
                file.unlink(missing_ok=True)
        self._open = opened
        return tuple(opened.values())


def _read(file: Path) -> VectorFile:
    with file.open("rb") as opened, np.load(opened, allow_pickle=False) as packed:
        return VectorFile(**packed)
