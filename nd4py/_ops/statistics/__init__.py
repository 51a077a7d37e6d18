"""Moments, quantiles, histograms, and the reductions that skip NaNs."""
