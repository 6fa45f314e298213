"""Values that were computed from others, and so observe nothing: arrays in, findings out."""
