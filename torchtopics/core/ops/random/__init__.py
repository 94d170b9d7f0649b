"""Keyed random numbers: Threefry-2x32 with 13 rounds (Salmon et al., 2011).

A number is a pure function of a key, made from (seed, chain, iteration), and of a counter
(row, column). The row is a word, or a document's index in the whole corpus. The column is a
topic or a token's position, plus the stream and, for rejection samplers, the attempt. Threads,
batches and ranks therefore cannot change a draw, and all back ends see the same numbers.
"""

ROTATIONS = (13, 15, 26, 6, 17, 29, 16, 24)
PARITY = 0x1BD11BDA
N_ROUNDS = 13

# Streams, in the column's top bits.
TOKENS = 0 << 28
TOPICS = 1 << 28
PROPORTIONS = 2 << 28
START = 3 << 28
HELD_OUT = 4 << 28

NEXT_ATTEMPT = 1 << 16
