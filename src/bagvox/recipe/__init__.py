"""What run.sh asks of Python: which run this is, and its options."""
