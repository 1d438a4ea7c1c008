"""Questions to a model, answered by its generated module."""
