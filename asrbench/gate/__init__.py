"""Verdicts: the paired gate, budgets, and the comparison of stored runs."""
