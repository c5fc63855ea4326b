"""From files and texts to vectors, and from answers back to files."""
