"""Why an object does not reach a worker."""

from ..culprits.report import Finding, Report
from .verdict import assert_picklable, diagnose

__all__ = ["Finding", "Report", "assert_picklable", "diagnose"]
