"""From Python arguments to a finished launch, the same on every device."""
