"""A model as a page. The coordinator's web page, the report file and notebooks all show it."""

from romcert.report.fields import field_picture, plot_field
from romcert.report.page import model_fragment, report

__all__ = ["field_picture", "model_fragment", "plot_field", "report"]
