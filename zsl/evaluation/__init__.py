"""Choosing hyper-parameters on seen classes, and scoring on unseen ones."""
