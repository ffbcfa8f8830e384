"""From what is written about a class to its prototype."""
