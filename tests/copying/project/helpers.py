"""The project's functions, which a worker imports by name."""

import functools

import config
from config import MISSING, cfg

flips = cfg.train
GAIN = 1


def size(settings=cfg):
    return settings.size


def is_missing(value=MISSING):
    return value is MISSING


def count_call():
    config.calls += 1


def patched():
    return "as imported"


def counted(fn):
    seen = []

    @functools.wraps(fn)
    def wrapper():
        seen.append(fn())
        return len(seen)

    return wrapper


@counted
def tally():
    pass


@functools.cache
def cached_gain():
    return GAIN


def with_attribute():
    return with_attribute.level


with_attribute.level = 1


def imports_inside():
    from config import LOCALLY_IMPORTED

    return LOCALLY_IMPORTED
