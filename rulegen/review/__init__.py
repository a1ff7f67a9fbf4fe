"""Tools for reviewing rule sets and trees."""
