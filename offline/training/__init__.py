"""Training data from a history, training on it, and deciding whether to retrain."""
