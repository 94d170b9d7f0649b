"""Searching a collection: queries, the scorer, its tuning and its hits."""
