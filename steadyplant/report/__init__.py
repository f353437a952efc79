"""A model's report as one HTML file. The service's pages show the same sections, from the same templates."""

from steadyplant.report.contents import Tried, Verified
from steadyplant.report.document import html

__all__ = ["Tried", "Verified", "html"]
