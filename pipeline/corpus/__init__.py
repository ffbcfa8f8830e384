"""The corpus: its schema, its words and its owners."""
