"""What a real GPU did, kept as data, and the tests that hold nbgpu against it with no GPU. `make record` measures anew."""
