"""What a run does: train a model, apply one, or rank with one."""
