"""Starts the Python worker in any Python, since running this file puts its own folder on the path."""

from assay.worker.server import main

main()
