"""ND4J's op names and numbered arguments, as compositions of our ops. `lookup` loads the table."""
