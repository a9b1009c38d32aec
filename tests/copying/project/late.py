"""The main process never imports this."""

import config


def value():
    return config.READ_LATE
