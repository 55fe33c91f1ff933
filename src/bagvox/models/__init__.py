"""Codebooks, mixtures and resampling: arrays in, arrays out."""
