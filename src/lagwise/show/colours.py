"""The colours of figures, pages and graphs. They are told apart with common colour blindness."""

RAISES, LOWERS, UNSIGNED = "#1f6fb2", "#d1552b", "#6b6f80"
INK, FAINT = "#1c2230", "#d9dce3"
PALETTE = (RAISES, LOWERS, "#1b9e77", "#8e5bb5", "#d9a400", "#56b4e9", "#cc79a7", UNSIGNED)
BY_VERB = {"raises": RAISES, "lowers": LOWERS, "affects": UNSIGNED}
