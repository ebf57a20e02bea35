"""Hosts the engines that live in Python, and answers the worker protocol of docs/architecture.md."""
