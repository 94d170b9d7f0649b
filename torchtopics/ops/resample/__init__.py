"""Resampling the topic of every token, given Φ.

``resample_short`` takes a document's tokens in turn with θ integrated out:
p(z_i = k) ∝ φ_kw (n_dk without i + α_dk). ``resample_long`` takes all tokens of the long
documents at once, given a draw of θ: p(z_i = k) ∝ φ_kw θ_dk. Both change ``z`` (C, N) in place.
"""
