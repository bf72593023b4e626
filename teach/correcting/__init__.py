"""From a correction run to the skill's next version."""
