"""Figures of the tables that the analyses return. Each is a matplotlib figure, to show or to ``savefig``."""
