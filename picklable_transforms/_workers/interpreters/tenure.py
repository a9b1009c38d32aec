"""Whether an interpreter may serve again after a process, and so with the same process id."""

import enum


class Tenure(enum.Enum):
    # A worker of a loader or a pool. Programs note its id, but neither wait for it nor count on it.
    PASSING = enum.auto()
    # A process of the program's own, whose interpreter is kept only if nobody has asked for its id.
    WHILE_UNNAMED = enum.auto()
    # People limit a worker's tasks in order to get back the memory that compiled code leaks.
    LAST = enum.auto()
