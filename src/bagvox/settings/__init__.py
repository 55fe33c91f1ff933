"""The conf files, and the typed settings that they describe."""
