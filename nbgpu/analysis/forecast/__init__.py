"""`.forecast()`: how long a launch would take on a GPU that is not there."""
