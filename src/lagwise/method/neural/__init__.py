"""Sparse forecasting networks: a model, a penalty and an objective over one trainer."""
