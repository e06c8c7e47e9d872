"""The analysis. It holds all judgement, and never asks which framework wrote a trace."""
