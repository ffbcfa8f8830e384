"""The formats of class lists. Each has a function that turns a file into rows."""
