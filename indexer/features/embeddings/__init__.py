"""The embeddings."""
