"""Records in and out: an event, how it is decoded, how journeys are cut, and the feed."""
