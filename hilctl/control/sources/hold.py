"""Hold: brake, and stay."""

from .source import Source


class Hold(Source):
    """Asks for no motion, so the arm comes to rest and only yields."""

    mode = "hold"
