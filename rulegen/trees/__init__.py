"""The decision tree builder."""
