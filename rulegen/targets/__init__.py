"""Rule sets compiled into other languages."""
