"""Making a release: scoring it, aligning it with the one before, and promoting it."""
