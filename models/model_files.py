"""A model folder's format: `model.json`, and one safetensors file for each model."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import safetensors.numpy

from touchline.models.errors import TouchlineError
from touchline.models.interface import SavedModel

FORMAT = 2  # in format 1, `incremental` held timing alone
MANIFEST = "model.json"
WEIGHTS_SUFFIX = ".safetensors"


@dataclass(frozen=True)
class ModelFiles:
    models: Mapping[str, SavedModel]
    features: tuple[str, ...]
    metadata: dict[str, Any]
    format: int = FORMAT

    @cached_property
    def version(self) -> str:
        """A hash of all that affects a score, so not of the metadata. It is the checksum too."""
        configs = {name: model.config for name, model in self.models.items()}
        configs = json.loads(json.dumps(configs))  # as they load: numbers as keys become text
        digest = hashlib.sha256(json.dumps([self.features, configs], sort_keys=True).encode())
        for _, model in sorted(self.models.items()):
            for name, array in sorted(model.weights.items()):
                digest.update(f"{name}{array.shape}".encode() + array.tobytes())
        return digest.hexdigest()[:12]

    def encode(self) -> dict[str, bytes]:
        """The files by name, with the manifest last."""
        manifest = {
            "format": self.format,
            "version": self.version,
            "features": self.features,
            "metadata": self.metadata,
            "models": {name: model.config for name, model in self.models.items()},
        }
        files = {
            name + WEIGHTS_SUFFIX: safetensors.numpy.save(_in_row_order(model.weights))
            for name, model in self.models.items()
        }
        return files | {MANIFEST: json.dumps(manifest, indent=1).encode()}

    @classmethod
    def decode(cls, files: Mapping[str, bytes]) -> Self:
        """Raises TouchlineError unless the files are whole, unchanged and of a known format."""
        try:
            manifest = json.loads(_file(files, MANIFEST))
            if manifest["format"] > FORMAT:
                raise TouchlineError(
                    f"The model has format {manifest['format']}, and this Touchline reads up to "
                    f"format {FORMAT}. Upgrade Touchline, or train the model with this version."
                )
            models = {
                name: SavedModel(config, _weights(files, name + WEIGHTS_SUFFIX))
                for name, config in manifest["models"].items()
            }
            decoded = cls(
                models, tuple(manifest["features"]), dict(manifest["metadata"]), manifest["format"]
            )
            if decoded.version != manifest["version"]:
                raise damaged("its content does not match its version")
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise damaged(f"{MANIFEST} is cut short or is not a model's manifest") from error
        return decoded


def damaged(reason: str) -> TouchlineError:
    return TouchlineError(
        f"The model is damaged: {reason}. Copy it again, or make a new one with `touchline train`."
    )


def _in_row_order(weights: dict[str, Any]) -> dict[str, Any]:
    """safetensors writes an array's memory as it lies, so a transposed one would be scrambled."""
    return {name: np.require(array, requirements="C") for name, array in weights.items()}


def _file(files: Mapping[str, bytes], name: str) -> bytes:
    if name not in files:
        raise damaged(f"{name} is missing")
    return files[name]


def _weights(files: Mapping[str, bytes], name: str) -> dict[str, Any]:
    try:
        weights = safetensors.numpy.load(_file(files, name))
    except safetensors.SafetensorError as error:
        raise damaged(f"{name} is cut short or is not a safetensors file") from error
    if not all(np.isfinite(array).all() for array in weights.values()):
        raise damaged(f"{name} holds NaN or infinite weights")
    return weights
