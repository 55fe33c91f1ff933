"""Timing the recipe's own code beside its peers. Nothing else in the package imports this."""
