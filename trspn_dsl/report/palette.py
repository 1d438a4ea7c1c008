"""The colours of every picture. Shape or dashes always repeat what a colour says, for print in grey."""

FONT = "Helvetica,Arial,sans-serif"

INK = "#1d2733"
MUTED = "#5b6877"
FAINT = "#c9d1da"
WASH = "#f3f5f8"
BLUE, PALE_BLUE = "#1f63a8", "#dbe9f7"
ORANGE, PALE_ORANGE = "#b85c00", "#fde9cf"
GREEN, PALE_GREEN = "#1d7a52", "#d9f0e4"
PURPLE, PALE_PURPLE = "#7549a6", "#ebe2f5"

# Eight hues that stay apart with the common kinds of colour blindness.
SERIES = ("#1f63a8", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#6b6b6b", "#c9bd2a")
RAMP = ("#dbe9f7", "#8dbbe4", "#3479bd", "#122f55")
