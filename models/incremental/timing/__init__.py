"""Evidence from timing: how a user's rate of converting changes after an ad."""
