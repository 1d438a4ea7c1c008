"""The root of the exception tree, shared by the library and by generated modules."""


class Error(Exception):
    """A fault in what the user gave: a spec, data, parameters, a file or an argument."""
