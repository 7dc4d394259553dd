"""The web page and the HTTP API. Only these modules need the `serve` extra."""
