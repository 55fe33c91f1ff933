"""Error rates and their intervals: arrays in, arrays out."""
