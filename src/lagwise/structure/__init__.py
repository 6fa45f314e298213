"""Which of the predictive links are direct."""
