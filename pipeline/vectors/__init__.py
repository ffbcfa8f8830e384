"""Finding, training and exporting word vectors, with what a store knows of their past."""
