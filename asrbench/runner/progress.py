"""How a run tells its caller where it is."""


class Progress:
    """Is told where a run is. This one does nothing.

    It is called between timed calls only, and must do no real work in the background.
    """

    def phase(self, label: str, steps: int) -> None:
        """A phase of `steps` steps begins."""

    def turn(self, system: str) -> None:
        """The next steps are this system's."""

    def advance(self) -> None:
        """One step of the current phase is over."""
