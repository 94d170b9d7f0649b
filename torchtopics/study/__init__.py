"""Studies: grids of runs from conf/study, one tidy table, and the figures and verdicts that follow from it."""
