"""The colours of figures, pages and graphs.

They are told apart with common colour blindness, and those of text have a contrast of 4.5:1.
"""

RAISES, LOWERS, UNSIGNED, HIDDEN = "#1f6fb2", "#bf4517", "#666a7a", "#8453ab"
INK, FAINT = "#1c2230", "#d9dce3"
PALETTE = (RAISES, LOWERS, "#1b9e77", HIDDEN, "#d9a400", "#56b4e9", "#cc79a7", UNSIGNED)
BY_VERB = {"raises": RAISES, "lowers": LOWERS, "affects": UNSIGNED}
