"""The formats of retrieval collections: documents, topics, judgments and runs."""
