"""The learning algorithms and their validation."""
