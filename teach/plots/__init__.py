"""Pictures of demonstrations, models and runs."""
