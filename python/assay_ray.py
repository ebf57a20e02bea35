"""Starts Ray's driver in any Python, since running this file puts its own folder on the path."""

from assay.spreading import main

main()
