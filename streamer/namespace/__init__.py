"""What all workers of a namespace share: its fingerprint, its models and its status."""
