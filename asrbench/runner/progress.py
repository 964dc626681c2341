"""How a run tells its caller where it is."""

from collections.abc import Callable


class Progress:
    """Is told where a run is. This one does nothing.

    It is called between timed calls only, and must do no real work in the background.
    """

    def phase(self, label: str, steps: int) -> None:
        """A phase of `steps` steps begins. With the same label, it has at least that many left."""

    def expect(self, left_s: Callable[[], float | None]) -> None:
        """From now on, this gives the seconds that the whole run has left, if they are known."""

    def turn(self, system: str) -> None:
        """The next steps are this system's."""

    def advance(self) -> None:
        """One step of the current phase is over."""
