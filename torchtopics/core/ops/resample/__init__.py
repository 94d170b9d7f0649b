"""Resampling the topic of every token, given Φ.

A short document's tokens are taken in turn, with θ integrated out: p(z_i = k) ∝ φ_kw (n_dk without i + α_dk).
A long document's are taken all at once, given a draw of θ: p(z_i = k) ∝ φ_kw θ_dk.

A back end's ``sweep(turns, topics, priors, keys, word_topic)`` does both for each batch and its
assignments ``z`` (C, N), in place. ``word_topic`` (C, V, W) holds the counts of those assignments,
before the sweep and after it.
"""

SPARSE_FROM = 576  # topics, on a CPU; the measured crossover is 520 for posts and 590 for single lines
