"""The kernels' steps in torch, on many runs at once. This code has never run on a GPU.

Sampling, updates and the loss stay on the device. The host waits for the device a few times per
shard and never per mini-batch, so a mini-batch's code must not read a tensor's values, copy from
the host, or make a tensor whose shape depends on values.
"""
