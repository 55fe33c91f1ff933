"""What run.sh asks of Python: which run this is, and which steps its systems call for."""
