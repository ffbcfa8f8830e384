"""Word vectors: training them on pair counts, storing them, and making class prototypes."""
