"""Real machines for the tests and the benchmarks: a private bus, or a container with systemd."""
