"""The offline half of Lookalike: features, trained models, the store and the builder."""
