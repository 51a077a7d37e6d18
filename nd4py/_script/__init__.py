"""`nd.script`: compiles Python source to machine code. docs/architecture.md has the pipeline."""
