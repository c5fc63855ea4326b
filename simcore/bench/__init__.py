"""Measuring strategies against exact cosine."""
