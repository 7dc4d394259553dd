"""Takes the labels that users give, and predicts them for the other images."""
