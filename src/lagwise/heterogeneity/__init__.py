"""Whether a link's slope differs between segments, trials or conditions, and how."""
