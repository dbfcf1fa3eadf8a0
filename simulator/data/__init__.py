"""Interaction data: files, named sets, the synthetic generator and the split."""
