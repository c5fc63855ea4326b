"""Answers and vectors as files. None is visible under its name until it is complete."""
