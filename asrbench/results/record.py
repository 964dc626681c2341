"""What every line of `samples.jsonl` is."""

from msgspec import Struct


class Record(Struct, tag_field="kind", tag=str.lower, omit_defaults=True, kw_only=True, gc=False):
    """A line of the sample log. Its `kind` is its class's name, so never rename a subclass."""
