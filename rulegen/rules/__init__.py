"""The rule model and everything that needs nothing but it."""
