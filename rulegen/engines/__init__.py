"""Work done where the data lives: databases, large files and Spark."""
