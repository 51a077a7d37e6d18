"""The primitives: a shape rule beside each kernel."""
