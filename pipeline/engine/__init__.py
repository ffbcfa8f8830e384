"""Running stages: what a stage is, the runner, and the processes and threads under it."""
