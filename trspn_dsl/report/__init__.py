"""Graphs, plots and the HTML page."""
