"""`python -m pipeline` is the `tagvec` command."""

from pipeline.cli import main

main()
