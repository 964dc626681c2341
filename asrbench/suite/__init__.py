"""YAML to a validated Suite."""
