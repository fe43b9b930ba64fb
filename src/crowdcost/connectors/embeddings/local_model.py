"""A sentence model in ONNX, from the Hugging Face hub or from a folder."""

import json
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from crowdcost.core.errors import InputError
from crowdcost.core.kernels import in_threads
from crowdcost.core.labels import Floats

USUAL_MODEL = "Xenova/all-MiniLM-L6-v2"  # For English. It is 23 MB.
INSTALL = "pip install 'crowdcost[embeddings]'"
_TOKENIZER, _POOLING = "tokenizer.json", "1_Pooling/config.json"
_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")  # The best first.
_MOST_TOKENS = 256  # Small sentence models were trained on no more.


def is_installed() -> bool:
    return all(map(find_spec, ("onnxruntime", "tokenizers", "huggingface_hub")))


class LocalModel:
    """`name` is a folder, read from `base`, or else a model of the hub. That is downloaded once for all jobs."""

    def __init__(self, name: str, base: Path) -> None:
        if not is_installed():
            raise InputError(f"The model {name} needs the extra embeddings. Install it with: {INSTALL}")
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        self._name, folder = name, base / Path(name).expanduser()
        folder = folder if folder.is_dir() else _downloaded(name)
        if (weights := _weights_in(folder)) is None or not (folder / _TOKENIZER).is_file():
            raise InputError(
                f"{name} is no sentence model in ONNX. It needs {_TOKENIZER}, and model.onnx or onnx/model.onnx."
            )
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # Texts are shared among threads instead.
        try:
            self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
            tokenizer = Tokenizer.from_file(folder / _TOKENIZER)
            tokenizer.padding, tokenizer.truncation = None, Truncation(max_length=_MOST_TOKENS)
            self._tokenizer = tokenizer.compile()
            pooling = json.loads((folder / _POOLING).read_bytes()) if (folder / _POOLING).is_file() else {}
        except Exception as error:  # Neither library has a narrower class for all its errors.
            raise InputError(f"Cannot load the model in {folder}: {_first_line(error)}") from None
        self._takes_first_token = bool(pooling.get("pooling_mode_cls_token"))
        self._inputs = [one.name for one in self._session.get_inputs()]
        outputs = [one.name for one in self._session.get_outputs()]
        self._output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]

    def vectors(self, texts: Sequence[str]) -> Floats:
        """[text, dimension]. Each goes in alone: in a quantised model, the texts of a batch sway each other."""
        try:
            vectors = np.array(in_threads(self._vector, texts))
        except Exception as error:
            raise InputError(f"The model {self._name} cannot embed a text: {_first_line(error)}") from None
        if not np.isfinite(vectors).all():
            raise InputError(f"The model {self._name} gives numbers that are not finite.")
        return vectors

    def _vector(self, text: str) -> Floats:
        ids = np.array([self._tokenizer.encode(text).ids], np.int64)
        known = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        output: Floats = self._session.run([self._output], {name: known[name] for name in self._inputs})[0][0]
        if output.ndim == 1:
            return output
        pooled: Floats = output[0] if self._takes_first_token else output.mean(axis=0)
        return pooled


def _downloaded(name: str) -> Path:
    """Only one file of weights is fetched, and no code."""
    from huggingface_hub import snapshot_download

    for weights in _WEIGHTS:
        try:
            folder = Path(snapshot_download(name, allow_patterns=[_TOKENIZER, _POOLING, weights, f"{weights}_data"]))
        except Exception as error:
            raise InputError(
                f"{name} is no folder, and cannot be downloaded from the Hugging Face hub: {_first_line(error)} "
                'Check the name and your connection, or name a folder with the model: learn = "embeddings:FOLDER".'
            ) from None
        if _weights_in(folder):
            break
    return folder


def _weights_in(folder: Path) -> Path | None:
    return next((folder / name for name in _WEIGHTS if (folder / name).is_file()), None)


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".") + "."
