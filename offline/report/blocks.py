"""Tables packed small enough for a page to hold. `assets/blocks.js` unpacks them."""

import base64
import zlib

import msgspec
import numpy as np
import polars as pl


def packed_json(value: object) -> str:
    return _packed(msgspec.json.encode(value))


def packed_columns(table: pl.DataFrame) -> str:
    """As doubles, with all first bytes together, then all second ones: those compress best."""
    doubles = np.ascontiguousarray(table.cast(pl.Float64).to_numpy().T, "<f8")
    return _packed(doubles.reshape(-1, 1).view(np.uint8).T.tobytes())


def _packed(content: bytes) -> str:
    return base64.b64encode(zlib.compress(content, 5)).decode()
