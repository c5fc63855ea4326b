"""Drives the kernels. Importing from here loads numba, so strategies do it only when they run."""
