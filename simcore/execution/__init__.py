"""Cutting a job into blocks that fit, and running pairs of blocks here or on a cluster."""
