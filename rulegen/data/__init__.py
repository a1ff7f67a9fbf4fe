"""Files and data frames read into typed tables."""
