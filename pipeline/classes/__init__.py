"""Class lists, and the words that describe their classes."""
