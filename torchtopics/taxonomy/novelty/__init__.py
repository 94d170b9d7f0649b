"""Finding the subjects of new documents that a fitted model has no topic for.

A candidate topic always wins the documents that it was fitted on, so each is counted on documents that
did not shape it, and compared with what is known of the old ones.
"""
