"""From the cell's streams to takes, run logs and flight records."""
