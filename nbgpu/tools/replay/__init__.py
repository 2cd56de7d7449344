"""`nbgpu.replay`: proves a port with the launches of a recorded run."""
