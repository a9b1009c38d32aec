import contextlib
import sqlite3

import h5py
import lmdb
import numpy as np


def make_stores(folder):
    """Six rows in each kind of file. Row i begins with i."""
    images = np.repeat(np.arange(6), 2).reshape(6, 2)
    np.save(folder / "data.npy", images)
    np.savez(folder / "data.npz", images=images)
    (folder / "data.txt").write_text("first\nsecond\n")
    with h5py.File(folder / "data.h5", "w") as file:
        file["images"] = images
    with lmdb.open(str(folder / "lmdb")) as env, env.begin(write=True) as transaction:
        for index in range(6):
            transaction.put(b"%d" % index, b"%d" % index)
    with contextlib.closing(sqlite3.connect(folder / "data.db")) as db, db:
        db.execute("create table numbers (value)")
        db.executemany("insert into numbers values (?)", [(index,) for index in range(6)])
    return folder
