"""Statistics of the topic assignments. All are integers, so they add exactly in any order."""

FIXED_POINT = 2.0**24  # real-valued statistics are held as whole multiples of its inverse
SMALLEST_PRIOR = 1e-30  # stands for a prior of zero under a logarithm
