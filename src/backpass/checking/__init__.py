"""Checking someone else's backpropagation: a function, a calculation by hand, or our own against the cost."""

from backpass.checking.answers import read_answers
from backpass.checking.differences import check_differences
from backpass.checking.function import check
from backpass.checking.learner import loaded
from backpass.checking.marking import check_answers
from backpass.checking.report import Finding, Mark, Report

__all__ = [
    "Finding",
    "Mark",
    "Report",
    "check",
    "check_answers",
    "check_differences",
    "loaded",
    "read_answers",
]
