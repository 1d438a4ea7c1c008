"""A network to a reduced state, action sets and observation classes."""
