"""The algorithms, in a folder for each family. They know nothing of estimators or files."""
