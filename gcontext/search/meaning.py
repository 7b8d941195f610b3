"""How close in meaning a query is to the notes of a corpus."""

import numpy as np

from gcontext.search.batch import Array
from gcontext.search.corpus import Corpus, joined
from gcontext.search.vectors import GIST_LENGTH, VectorFile, blob_keys

GIST_SHARE = 0.45
"""How much the note as a whole counts beside its closest passage."""


class Embeddings:
    """The vector_files' rows, lined up with a corpus's notes."""

    def __init__(self, corpus: Corpus, vector_files: tuple[VectorFile, ...]) -> None:
        self.corpus, self.vector_files = corpus, vector_files
        self.keys = joined((blob_keys(table.blobs) for table in corpus.tables), np.uint64)
        held = joined(
            [*(blob_keys(vector_file.blobs) for vector_file in vector_files), np.zeros(1)], np.uint64
        )  # never empty
        order = held.argsort()
        self._rows = order.take(held.searchsorted(self.keys, sorter=order), mode="clip")
        self._firsts = np.cumsum([0, *(len(vector_file.blobs) for vector_file in vector_files)])
        self.covered: Array = held[self._rows] == self.keys

    def gists(self, query: Array) -> Array:
        products = joined([*(vector_file.gists @ query for vector_file in self.vector_files), np.zeros(1)], np.float32)
        gists: Array = products[self._rows] / GIST_LENGTH
        return gists

    def passages(self, note: int) -> tuple[Array, Array]:
        part = int(self._firsts.searchsorted(self._rows[note], "right")) - 1
        return self.vector_files[part].note(self._rows[note] - self._firsts[part])


class Meaning:
    """One query's embedding, put to the notes."""

    def __init__(self, embeddings: Embeddings, query: Array) -> None:
        self._embeddings, self._query = embeddings, query.astype(np.float32)
        self._length = float(np.linalg.norm(self._query)) or 1
        self.gists: Array = np.maximum(embeddings.gists(self._query), 0) * embeddings.covered / self._length
        """For every note, its cosine as a whole, or 0."""

    def closeness(self, notes: Array) -> tuple[Array, Array]:
        """A cosine for each note, which is NaN if it isn't embedded yet, and the first line of its closest passage."""
        cosines, lines = np.full(len(notes), np.nan), np.zeros(len(notes), int)
        for slot in np.flatnonzero(self._embeddings.covered[notes]).tolist():
            firsts, each = self._passages(notes[slot])
            cosines[slot], lines[slot] = each.max(), firsts[each.argmax()]
        return (1 - GIST_SHARE) * cosines + GIST_SHARE * self.gists[notes], lines

    def of_lines(self, notes: Array, firsts: Array, numbers: Array) -> Array:
        """The cosine of each line's passage, or NaN. `firsts` says where each note's lines start in `numbers`."""
        cosines = np.full(len(numbers), np.nan)
        for slot in np.flatnonzero(self._embeddings.covered[notes]).tolist():
            (starts, each), lines = self._passages(notes[slot]), slice(firsts[slot], firsts[slot + 1])
            cosines[lines] = each[np.maximum(starts.searchsorted(numbers[lines], "right") - 1, 0)]
        return cosines

    def _passages(self, note: int) -> tuple[Array, Array]:
        """Their first lines and their cosines, which are NaN in a language that the model doesn't know."""
        firsts, vectors = self._embeddings.passages(note)
        wide = vectors.astype(np.float32)
        lengths = np.sqrt(np.einsum("ij,ij->i", wide, wide)) * self._length
        return firsts, (wide @ self._query) / np.maximum(lengths, 1) if lengths.any() else np.full(len(firsts), np.nan)
