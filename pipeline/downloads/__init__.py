"""Fetching public inputs."""
