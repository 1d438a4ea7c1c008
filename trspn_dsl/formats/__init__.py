"""Parameter files, and other tools' model files."""
