"""The parts of tools/generate.py: the schema, and a module for each language that is written from it."""
