"""Everything that makes an index: from files to features, and from features to the store."""
