"""The optional embedding model. Whatever goes wrong with it, search goes on by keywords."""

import logging
import re
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from yaml.nodes import ScalarNode

from gcontext import yamltext
from gcontext.errors import Busy
from gcontext.git.lock import Lock
from gcontext.memo import Memo
from gcontext.progress import Progress
from gcontext.settings.local import LocalSettings

if TYPE_CHECKING:
    from gcontext.search.batch import Array
    from gcontext.search.corpus import Corpus
    from gcontext.search.meaning import Embeddings, Meaning
    from gcontext.search.model import Model
    from gcontext.search.source import Source
    from gcontext.search.vectors import Vectors

logger = logging.getLogger(__name__)

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_RETRY_SECONDS, _SAVE_SECONDS = 600, 10


def chosen_model(local: LocalSettings) -> Path | str | None:
    """A folder or a hub name. A relative folder is relative to local.yaml."""
    node = local.sections.get("semantic")
    try:
        if node is None or isinstance(node, ScalarNode):
            return DEFAULT_MODEL if node and yamltext.flag(node, "semantic") else None
        given = yamltext.fields(node, "semantic", ("model",)).get("model")
        name = yamltext.text(given, "model") if given else DEFAULT_MODEL
    except yamltext.YamlProblem as problem:
        raise local.invalid(problem) from None
    folder = Path(local.source).parent / Path(name).expanduser()
    return name if _HUB_NAME.fullmatch(name) and not folder.is_dir() else folder


class Semantic:
    def __init__(self, where: Path | str, state_dir: Path) -> None:
        self.where = where
        self.problem: str | None = None
        self._folder = state_dir / "vectors-1"  # the number goes up when passages are cut differently
        self._lock_file = state_dir / "locks" / "vectors.lock"
        self._loading = threading.Lock()
        self._failed_at = 0.0
        self._facts: Memo[Array] = Memo(5_000)
        self._loaded: tuple[Model, Vectors, Lock] | None = None
        self._embeddings: Embeddings | None = None

    def load(self) -> bool:
        """May download the model. After a failure, `problem` says why, and it is not tried again for a while."""
        with self._loading:
            if self._loaded is None and not (self.problem and time.monotonic() - self._failed_at < _RETRY_SECONDS):
                try:
                    from gcontext.search.model import Model
                    from gcontext.search.vectors import Vectors

                    model = Model(self.where)
                    self._loaded, self.problem = (model, Vectors(self._folder / model.key), Lock(self._lock_file)), None
                except Exception as error:  # noqa: BLE001 (the hub and the runtime have no common error type)
                    self.problem, self._failed_at = self.evident_problem() or str(error), time.monotonic()
                    logger.warning("Searching by keywords only, as %s can't be loaded: %s", self.where, self.problem)
            return self._loaded is not None

    def evident_problem(self) -> str | None:
        """What can be told without loading the model."""
        if not all(map(find_spec, ("onnxruntime", "tokenizers", "huggingface_hub"))):
            return "gcontext was installed without its `semantic` extra"
        return f"there is no folder {self.where}" if isinstance(self.where, Path) and not self.where.is_dir() else None

    def embeddings(self, corpus: "Corpus") -> "Embeddings | None":
        """None until the model is loaded."""
        if self._loaded is None:
            return None
        from gcontext.search.meaning import Embeddings

        vector_files, known = self._loaded[1].vector_files(), self._embeddings
        if known is None or known.corpus is not corpus or known.vector_files != vector_files:
            known = self._embeddings = Embeddings(corpus, vector_files)
        return known

    def meaning(self, corpus: "Corpus", query: str) -> "Meaning | None":
        from gcontext.search.meaning import Meaning

        embeddings = self.embeddings(corpus)
        if not (embeddings and self._loaded and self._loaded[0].knows(query)):
            return None
        return Meaning(embeddings, self._loaded[0].embed(query))

    def cosines(self, text: str, others: Sequence[str]) -> list[float]:
        """Of single facts, which the stored passages are too long to tell apart. The model must be loaded."""
        assert self._loaded is not None
        embed = self._loaded[0].embed

        def direction(said: str) -> "Array":
            vector = self._facts.get(said, lambda: embed(said)).astype("float32")
            unit: Array = vector / (float(vector @ vector) ** 0.5 or 1)
            return unit

        own = direction(text)
        return [float(own @ direction(other)) for other in others]

    def embed(
        self, corpus: "Corpus", source: "Source", progress: Progress, stopped: Callable[[], bool] = lambda: False
    ) -> None:
        """Embed the notes that aren't yet, unless another process is at it."""
        if not (self.load() and self._loaded and self.waiting(corpus)):
            return
        from gcontext.search.vectors import embed_note

        model, vectors, lock = self._loaded
        with suppress(Busy, OSError), lock.held(0):
            waiting, batch, saved_at = self.waiting(corpus), [], time.monotonic()
            for done, (blob, path) in enumerate(waiting.items(), 1):
                if stopped():
                    return
                batch.append(embed_note(blob, source.text(path, blob), model))
                if done == len(waiting) or time.monotonic() - saved_at > _SAVE_SECONDS:
                    vectors.add(batch)
                    batch, saved_at = [], time.monotonic()
                progress("Embedding notes", done, len(waiting))
            if embeddings := self.embeddings(corpus):
                vectors.tidy(embeddings.keys[corpus.live])

    def waiting(self, corpus: "Corpus") -> dict[str, str]:
        """The path of each blob that is yet to be embedded."""
        embeddings = self.embeddings(corpus)
        notes = (corpus.live & ~embeddings.covered).nonzero()[0].tolist() if embeddings else []
        return {table.blob(row): table.paths[row] for table, row, _ in map(corpus.locate, notes)}
