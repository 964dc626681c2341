"""How a run tells its caller where it is."""


class Progress:
    """Does nothing. It is called between timed calls only, and must not work in the background."""

    def phase(self, label: str, steps: int) -> None:
        """A phase of `steps` steps begins."""

    def advance(self) -> None:
        """One step of the current phase is over."""
