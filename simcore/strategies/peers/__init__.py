"""Thin adapters to other libraries, so that they can be measured side by side."""
