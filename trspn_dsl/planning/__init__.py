"""Bounds, search, plans and their analysis."""
