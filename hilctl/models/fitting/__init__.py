"""From demonstrations to a table: preparation, alignment and least squares. None of it runs in a tick."""
