"""A reader for each format, and the model file."""
