"""Configs, the grid they expand to, and running stages on this machine."""
