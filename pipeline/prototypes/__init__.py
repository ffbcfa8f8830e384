"""Building class prototypes from word vectors or an encoder. It needs no store."""
