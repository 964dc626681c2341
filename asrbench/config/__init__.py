"""YAML files that users write, suites and recipes, with their problems told by line."""
