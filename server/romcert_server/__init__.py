"""The coordinator and its runners."""
