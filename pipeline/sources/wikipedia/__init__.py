"""Wikipedia dumps: their running text, and their most linked titles."""
