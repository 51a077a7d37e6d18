"""The functions of `nd.loss`."""
