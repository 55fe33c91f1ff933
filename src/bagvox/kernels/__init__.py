"""The compiled loops. Each is kept only while benchmarks/ shows it half as fast again as plain NumPy."""
