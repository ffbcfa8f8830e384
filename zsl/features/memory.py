"""Keeping a network's working memory between batches."""

import ctypes
import platform

# The numbers of two settings of glibc's `mallopt`.
M_TRIM_THRESHOLD = -1
M_MMAP_THRESHOLD = -3
LARGEST_REUSED_BLOCK = 64 << 20
MOST_KEPT_FREE = 512 << 20


def reuse_freed_memory() -> None:
    """Ask glibc to keep large blocks that are freed, for the rest of the process.

    It would return each layer's output to the system, and the next layer would then wait for
    fresh pages. On a CPU, that can take as long as the network itself.
    """
    if platform.libc_ver()[0] != "glibc":
        return
    mallopt = ctypes.CDLL(None).mallopt
    if mallopt(M_MMAP_THRESHOLD, LARGEST_REUSED_BLOCK):  # an older glibc refuses so large a value
        mallopt(M_TRIM_THRESHOLD, MOST_KEPT_FREE)
