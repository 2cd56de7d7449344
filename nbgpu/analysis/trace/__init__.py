"""`.trace()`: the steps of any thread, where a value came from, and the stepper."""
