"""The live worker: its loop, the commit protocol, the outbox and heartbeats."""
