"""The query half of Lookalike: retrieval, verification and ranking."""
