"""Element-wise functions beyond basic arithmetic."""
