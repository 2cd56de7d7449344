"""Works out the remedy for a fault: by replaying the launch on a model of the kernel, with and without each edit."""
