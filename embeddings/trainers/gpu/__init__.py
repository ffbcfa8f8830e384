"""The kernels' steps in torch, on many runs at once. Threads on the CPU still arrange the runs."""
