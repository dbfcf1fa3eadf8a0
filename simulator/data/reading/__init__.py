"""Reads a table as it really is: any container, encoding and dialect."""
