"""The numba inner loops. They release the GIL, and threads update shared rows without locks."""
