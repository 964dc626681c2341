"""Each part of a report: its tables' columns, their numbers, and how to read them."""
