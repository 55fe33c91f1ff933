"""`python -m bagvox` is the `bagvox` command."""

from bagvox.commands import main

main()
