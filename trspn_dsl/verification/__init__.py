"""Checks that the network, the RSPN and the generated code are one function."""
