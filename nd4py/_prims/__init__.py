"""Op definitions, and the primitives that traces and the compiler are built on."""
