"""Wiring one run, running many, and the results folder."""
