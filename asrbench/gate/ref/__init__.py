"""The project as it was at a git ref: its files, dependency pins and import roots."""
