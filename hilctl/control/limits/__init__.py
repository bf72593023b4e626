"""The limits of a cell, and the step of the reference that keeps them."""
