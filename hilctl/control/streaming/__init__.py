"""From a client's targets to a smooth motion: the curve through them, and its tracking."""
