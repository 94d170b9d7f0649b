"""A fitted model's state, its file, and what it says of a corpus."""
