"""`jit`: tracing a function once, and the guards that say when to trace it again."""
