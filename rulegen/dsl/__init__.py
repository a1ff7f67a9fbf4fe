"""Rule files, as `.rules` text or JSON, read into rule sets."""
