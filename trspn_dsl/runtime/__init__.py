"""The numpy-only modules whose source is copied into generated code."""
