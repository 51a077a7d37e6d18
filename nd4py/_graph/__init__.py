"""What the methods of `SameDiff` do to a named graph."""
