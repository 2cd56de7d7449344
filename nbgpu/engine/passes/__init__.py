"""Changes to IR that both lowerings need. `engine.pipeline` has their order."""
