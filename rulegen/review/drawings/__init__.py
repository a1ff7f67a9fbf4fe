"""A decision tree as text, SVG, DOT, Mermaid or JSON."""
