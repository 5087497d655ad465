"""Files as records: events, other tools' exports, recordings and path tables."""
