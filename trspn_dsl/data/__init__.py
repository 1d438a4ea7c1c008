"""Tables to encoded subjects, and back."""
