"""A small ONNX sentence-embedding model. Importing this needs the `semantic` extra."""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

from gcontext.search.batch import Array
from gcontext.search.languages import is_english

_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_TOKENIZER = "tokenizer.json"
_MOST_TOKENS = 256


class Model:
    """Texts are embedded one at a time: in a batch, a quantised model's result depends on the other texts."""

    def __init__(self, where: Path | str) -> None:
        """`where` is a folder, or the name of a model on the Hugging Face hub."""
        weights, vocabulary = _in_folder(where) if isinstance(where, Path) else _from_hub(where)
        settings = json.loads(vocabulary.read_bytes()) | {"truncation": None, "padding": None}
        tokenizer: Any = Tokenizer.from_str(json.dumps(settings))
        self._tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer  # new in tokenizers 1.0
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # embedding notes must leave the server its cores
        self._session = onnxruntime.InferenceSession(str(weights), options, providers=["CPUExecutionProvider"])
        self._inputs = [given.name for given in self._session.get_inputs()]
        with weights.open("rb") as file:
            self.key = hashlib.file_digest(file, "sha256").hexdigest()[:16]
        self._is_english = _is_english(settings["model"].get("vocab", ()))
        self.nothing = 0 * self.embed("A model that can't embed fails here, and not in a search.")

    def knows(self, text: str) -> bool:
        """An English model's vectors for another language are noise, which would push good matches down."""
        return not self._is_english or is_english(text)

    def embed(self, text: str) -> Array:
        """The mean of the token vectors, scaled to fill 8-bit integers. Zeros for a language that it doesn't know."""
        if not self.knows(text):
            return self.nothing
        tokens = list(self._tokenizer.encode(text.encode(errors="replace").decode()).ids)
        ids = np.array([tokens[:-1][: _MOST_TOKENS - 1] + tokens[-1:]], np.int64)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        output = self._session.run(None, {name: given[name] for name in self._inputs})[0][0]
        vector = output.mean(axis=0) if output.ndim == 2 else output
        scaled: Array = np.rint(vector * (127 / (np.abs(vector).max() or 1))).astype(np.int8)
        return scaled


def _is_english(vocabulary: Iterable[str | list[Any]]) -> bool:
    """It may have the single letters of other alphabets, but hardly a piece of a word. One for Chinese has most."""
    pieces = [(entry if isinstance(entry, str) else entry[0]).lstrip("#▁") for entry in vocabulary]
    foreign = [piece for piece in pieces if piece.isalpha() and not piece.isascii()]
    return sum(len(piece) > 1 for piece in foreign) < 100 and len(foreign) < len(pieces) / 5


def _in_folder(folder: Path) -> tuple[Path, Path]:
    weights = next((folder / name for name in _WEIGHTS if (folder / name).is_file()), None)
    if weights is None or not (folder / _TOKENIZER).is_file():
        raise FileNotFoundError(f"{folder} needs model.onnx and {_TOKENIZER}")
    return weights, folder / _TOKENIZER


def _from_hub(name: str) -> tuple[Path, Path]:
    """A model that was downloaded before is used without asking the network."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError

    for offline in (True, False):
        with suppress(*([EntryNotFoundError] if offline else [])):
            vocabulary = Path(hf_hub_download(name, _TOKENIZER, local_files_only=offline))
            for weights in _WEIGHTS:
                with suppress(EntryNotFoundError):
                    return Path(hf_hub_download(name, weights, local_files_only=offline)), vocabulary
    raise FileNotFoundError(f"no ONNX weights could be downloaded for {name}")
