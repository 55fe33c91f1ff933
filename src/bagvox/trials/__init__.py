"""Trial lists, score files and manifests, and the names in them."""
