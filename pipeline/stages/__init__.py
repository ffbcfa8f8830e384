"""Each step from a table to a score, as a stage that makes one artifact."""
