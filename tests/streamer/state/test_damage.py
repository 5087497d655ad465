"""Compiled code checks no index, so damage must be noticed before it is used."""

import os
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.histories import history
from tests.streamer.driver import Driver
from touchline.models.errors import TouchlineError
from touchline.streamer.columnar.events import EventTable
from touchline.streamer.columnar.labels import Labels
from touchline.streamer.columnar.packing import unpack_users
from touchline.streamer.columnar.users import USER_WIDTH


def test_a_stored_user_that_is_cut_short_or_is_something_else_is_refused():
    rng, whole = random.Random(0), max(Driver().send(*history(0)).users().values(), key=len)
    damaged = [whole[:size] for size in range(1, len(whole))] + [whole + b"\0", b"\x9a" + whole[1:]]
    for stored in damaged + [whole[:1] + rng.randbytes(100) for _ in range(200)]:
        with pytest.raises(TouchlineError, match="damaged"):
            unpack_users(EventTable(Labels()), [stored], np.zeros((1, USER_WIDTH), np.int64))


def test_a_damaged_compile_cache_is_made_anew():
    program = "from touchline.streamer.columnar.texts import Heap; Heap().add(['a'])"
    environment = os.environ | {"NUMBA_CACHE_DIR": "cache"}
    subprocess.run([sys.executable, "-c", program], env=environment, check=True)
    (index,) = Path("cache").rglob("*.nbi")
    index.write_bytes(b"")
    subprocess.run([sys.executable, "-c", program], env=environment, check=True)
    assert index.read_bytes()
