"""The SDK of the romcert service, and the `romcert` command."""

import lazy_loader

# The names in `__init__.pyi` are imported on first use, so that the command starts quickly.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
