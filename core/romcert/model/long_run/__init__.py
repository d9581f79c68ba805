"""Where a linear model ends up: under a held input, and under a sine."""

from romcert.model.long_run.conditions import form_of
from romcert.model.long_run.rest import steady_state
from romcert.model.long_run.waves import FrequencyResponse, frequency_response

__all__ = ["FrequencyResponse", "form_of", "frequency_response", "steady_state"]
