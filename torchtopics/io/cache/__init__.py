"""Corpora that are read once, streaming, into files that later runs map into memory."""
