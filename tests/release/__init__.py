"""What each release promised, kept as data. A later release may add to it, and never take away."""
