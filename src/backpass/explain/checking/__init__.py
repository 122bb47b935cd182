"""Checking someone else's backpropagation: a function, a calculation by hand, or our own against the cost."""

from backpass.explain.checking.answers import read_answers
from backpass.explain.checking.differences import check_differences
from backpass.explain.checking.function import check
from backpass.explain.checking.learner import loaded
from backpass.explain.checking.marking import check_answers
from backpass.explain.checking.report import Finding, Mark, Report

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
