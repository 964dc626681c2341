"""Typed records, the sample log, statistics and the rows of a report."""
