"""A Report, shown: in the terminal, as Markdown, as one HTML page and as CSV tables."""
