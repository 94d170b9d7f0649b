"""Studies: grids of runs, one tidy table, and the figures and verdicts that follow from it."""
