"""`python -m backpass`."""

from backpass.cli import main

main()
