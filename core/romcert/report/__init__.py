"""A model as a page. The coordinator's web page, the report file and notebooks all show it."""

from romcert.report.page import model_fragment, report

__all__ = ["model_fragment", "report"]
