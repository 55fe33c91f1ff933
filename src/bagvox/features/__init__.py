"""From samples to feature vectors: arrays in, arrays out."""
