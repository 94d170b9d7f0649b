"""Model files and checkpoints, with every migration from an earlier release."""
