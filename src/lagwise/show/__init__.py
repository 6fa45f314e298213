"""Text, pages and pictures of results. Nothing here computes a statistic."""
