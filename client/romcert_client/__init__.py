"""The SDK and the `romcert` command."""
