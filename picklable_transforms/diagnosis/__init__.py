"""Why an object does not reach a worker."""

from .report import Finding, Report
from .stages import assert_picklable, diagnose

__all__ = ["Finding", "Report", "assert_picklable", "diagnose"]
