"""The numba inner loops. They release the GIL, and threads update shared rows without locks.

numba's cache notices changes only to a kernel's own file. After editing a function that other
files' kernels call, delete this folder's `__pycache__`.
"""
