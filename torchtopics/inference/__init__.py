"""An algorithm a file: its state, a start, a step and its results. No input or output."""
