"""The trspnc command: thin commands over the library."""
