"""One run from the command line: its config, its pipeline and its output files."""
