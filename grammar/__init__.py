"""The grammars of the .dbn language."""
