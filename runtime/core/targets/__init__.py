"""Faster replacements for the reference kernels, each tested against them.

`terms` and `elementwise` describe arithmetic for any device. Each device's package is an `Accelerator`.
"""
