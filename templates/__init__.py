"""Templates of the generated code and pages."""
