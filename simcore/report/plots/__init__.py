"""What each chart shows. A function takes one workload's rows, and gives None if it has no data."""

from simcore.report.plots import bits, estimates, growth, history, ranking, tradeoff

__all__ = ["bits", "estimates", "growth", "history", "ranking", "tradeoff"]
