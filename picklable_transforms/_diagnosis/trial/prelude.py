"""What a plain spawned worker of a trial does before it imports the script."""

import multiprocessing.spawn
import operator
import os
import sys

from ..._workers import hash_seed
from .files import Shield
from .seeds import watch_seeds


class Prelude(str):
    """A name for a process. A worker unpickles its name before all else, and so runs `_begin`."""

    folder: str  # The trial's.
    has_our_hash_seed: bool
    is_sent = False

    def __reduce__(self) -> tuple[object, ...]:
        from ..._workers.parts import Call

        if self.is_sent:  # The name goes a second time, with the process.
            return str, (str(self),)
        self.is_sent = True
        # The program may have added this package's folder to its path.
        path = Call(multiprocessing.spawn.prepare, {"sys_path": list(sys.path)})
        begin = Call(_begin, str(self), self.folder, self.has_our_hash_seed)
        return operator.getitem, ((path, begin), 1)


def _begin(name: str, folder: str, has_our_hash_seed: bool) -> str:
    if has_our_hash_seed:
        os.environ.pop(hash_seed.VARIABLE, None)
    watch_seeds()
    Shield(folder, is_importing=True)
    return name
