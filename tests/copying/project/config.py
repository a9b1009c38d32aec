"""The project's settings, as its import makes them."""

import os
import sqlite3
import types

cfg = types.SimpleNamespace(size=1, train={"flip": False})
MISSING = object()
SCALE = OFFSET = LOOKED_UP = LOCALLY_IMPORTED = READ_LATE = 1
IS_FLIPPED = False
FOLD_AT_IMPORT = os.environ.get("FOLD")
database = sqlite3.connect(":memory:", check_same_thread=False)
calls = 0


class Defaults:
    depth = 1

    class Nested:
        width = 1


class Store:
    def __init__(self, options):
        self.options, self.connection = options, sqlite3.connect(":memory:")


options = {"limit": 1}
store = Store(options)
