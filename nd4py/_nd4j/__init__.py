"""ND4J's op objects, and the ops that users register."""
