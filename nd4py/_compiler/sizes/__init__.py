"""What the compiler knows of sizes that are symbols, so that one plan serves many shapes."""
