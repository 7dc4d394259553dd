"""What `thorough` adds: steep views, scenes with depth, small overlaps and negatives."""
