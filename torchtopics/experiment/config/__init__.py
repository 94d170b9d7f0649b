"""From the command line, or a stopped run, to checked settings."""
