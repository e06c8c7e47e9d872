"""Compare runs: `gather` reduces each side's traces to samples, and `compare_sides` judges and explains them."""

from unitrace.core._compare._assembly import compare_sides
from unitrace.core._compare._model import Comparison, ComparisonRow, Outcome, Side
from unitrace.core._compare._runs import Runs, gather

__all__ = ["Comparison", "ComparisonRow", "Outcome", "Runs", "Side", "compare_sides", "gather"]
