"""Models of documents that come with embeddings."""
