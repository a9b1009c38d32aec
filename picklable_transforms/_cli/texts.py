"""The texts that several commands print."""

from .. import __version__

EXIT_STATUS = "Exit status: 0 if all is well, 1 if findings remain, 2 on an error."
VERSION = f"picklable-transforms {__version__}"
