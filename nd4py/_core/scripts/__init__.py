"""The run-time support of compiled scripts."""
