/* The reduced model "{{ model.name | word }}", exported by romcert. C99; link with -lm.
 *
 *     {{ prefix }}_model m;
 *     {{ prefix }}_init(&m, parameters);    0, or 1 if a parameter is outside its range
 *     {{ prefix }}_step(&m, inputs);        0, or 1 if the prediction diverged
 *     m.reduced, m.outputs{{ ", m.error_bound, m.output_bound" if certificate }}
{% if has_basis %}
 *     {{ prefix }}_state(&m, state);        the full state
{% endif %}
 *
 * Include this file in yours. Or, as several models need, compile it on its own, and include it
 * as its header: after #define ROMCERT_DECLARATIONS_ONLY.
 *
 * A step is {{ model.dt }}{{ " " ~ model.system.time.unit | word if model.system.time.unit }}.
{% for each in model.system.inputs %}
 * Input {{ loop.index0 }}: {{ each.label | word }}
{% endfor %}
{% for each in model.system.outputs %}
 * Output {{ loop.index0 }}: {{ each.label | word }}
{% endfor %}
{% for each in operators.parameters %}
 * Parameter {{ loop.index0 }}: {{ model.system.parameters[loop.index0].label | word }}, in [{{ each.low }}, {{ each.high }}].
{% endfor %}
 */
#ifndef {{ PREFIX }}_DT
#define {{ PREFIX }}_DT {{ model.dt }}
#define {{ PREFIX }}_RANK {{ model.rank }}
#define {{ PREFIX }}_STATES {{ model.state_size }}
#define {{ PREFIX }}_INPUTS {{ model.input_size }}
#define {{ PREFIX }}_OUTPUTS {{ model.outputs.offset | length if model.outputs else 0 }}
#define {{ PREFIX }}_PARAMETERS {{ operators.parameters | length }}

/* Arrays have one spare entry where they could be empty. A copy is a saved state. */
typedef struct {
    long long step;
    double reduced[{{ PREFIX }}_RANK], outputs[{{ PREFIX }}_OUTPUTS + 1];
{% if certificate %}
    double error_bound, output_bound[{{ PREFIX }}_OUTPUTS + 1]; /* INFINITY outside the scope */
{% endif %}
{% block bound_fields %}{% endblock %}
{% if startup %}
    /* The inputs' change in each start-up step, and since. */
    double blocks[{{ operators.input_size }}], before[{{ PREFIX }}_INPUTS];
{% endif %}
    double features[{{ schedule.size }}]; /* 1, z, u, earlier z and u, parameters, their products */
{% if operators.theta %}
    double change[{{ PREFIX }}_RANK], slopes[{{ schedule.size }}], system[{{ PREFIX }}_RANK][{{ PREFIX }}_RANK + 1];
{% endif %}
} {{ prefix }}_model;

#ifdef __cplusplus
extern "C" {
#endif
int {{ prefix }}_init({{ prefix }}_model *m, const double *parameters);
int {{ prefix }}_step({{ prefix }}_model *m, const double *inputs);
{% if has_basis %}
void {{ prefix }}_state(const {{ prefix }}_model *m, double *state);
{% endif %}
#ifdef __cplusplus
}
#endif
#endif

#ifndef ROMCERT_DECLARATIONS_ONLY
#include <math.h>
#include <string.h>
{% if prefix != "romcert" %}

/* From here on, the model goes by the same names as any other. */
{% for name in ("model", "init", "step", "state") %}
#define romcert_{{ name }} {{ prefix }}_{{ name }}
{% endfor %}
{% for name in ("DT", "RANK", "STATES", "INPUTS", "OUTPUTS", "PARAMETERS") %}
#define ROMCERT_{{ name }} {{ PREFIX }}_{{ name }}
{% endfor %}
{% endif %}

enum {
    rc_n = ROMCERT_RANK, rc_p = {{ operators.input_size }}, rc_lag = {{ operators.lag }},
    rc_features = {{ schedule.size }}, rc_run_count = {{ schedule.runs | length }}
};
{% block bound_sizes %}{% endblock %}

{{ table("rc_start", start) }}
{{ table("rc_low", operators.parameters | map(attribute="low") | list) }}
{{ table("rc_high", operators.parameters | map(attribute="high") | list) }}
static const int rc_logarithmic[] = {{ operators.parameters | map(attribute="logarithmic") | map("int") | list | values }};
/* target, source, length, factor */
static const int rc_runs[] = {{ schedule.runs | values }};
{{ table("rc_coefficients", operators.dense if operators.theta else operators.dense | panels) }}
{{ table("rc_output_matrix", model.outputs.matrix | panels if model.outputs else []) }}
{{ table("rc_output_offset", model.outputs.offset if model.outputs else []) }}

{% if certificate or operators.theta %}
static double rc_dot(const double *a, const double *b, int length) {
    double sum = 0;
    for (int i = 0; i < length; i++) sum += a[i] * b[i];
    return sum;
}

{% endif %}
/* The matrix is stored in panels of {{ panel }} rows, each column by column and filled up with zeros.
 * Their sums do not wait for one another, as the terms of a single sum do. */
static void rc_multiply(double *result, const double *panels, const double *vector, long rows, int columns) {
    for (long first = 0; first < rows; first += {{ panel }}) {
        double sums[{{ panel }}] = {0};
        for (int j = 0; j < columns; j++, panels += {{ panel }}) {
{% for row in range(panel) %}
            sums[{{ row }}] += panels[{{ row }}] * vector[j];
{% endfor %}
        }
        for (int i = 0; i < {{ panel }} && first + i < rows; i++) result[first + i] = sums[i];
    }
}

static void rc_multiply_out(double *features) {
    for (const int *run = rc_runs; run < rc_runs + 4 * rc_run_count; run += 4)
        for (int i = 0; i < run[2]; i++) features[run[0] + i] = features[run[1] + i] * features[run[3]];
}

{% if operators.theta %}
{% include "implicit.c" %}
{% elif closure %}
{% include "closure.c" %}
{% else %}
static int rc_change(romcert_model *m, double *change) {
    rc_multiply_out(m->features);
    rc_multiply(change, rc_coefficients, m->features, rc_n, rc_features);
    return 0;
}
{% endif %}

{% block bound %}{% endblock %}

static void rc_observe(romcert_model *m) {
    rc_multiply(m->outputs, rc_output_matrix, m->reduced, ROMCERT_OUTPUTS, rc_n);
    for (int i = 0; i < ROMCERT_OUTPUTS; i++) m->outputs[i] += rc_output_offset[i];
{% if certificate %}
    rc_report_bound(m);
{% endif %}
}

int romcert_init(romcert_model *m, const double *parameters) {
    memset(m, 0, sizeof *m);
    memcpy(m->reduced, rc_start, sizeof m->reduced);
    m->features[0] = 1;
{% if closure %}
    rc_stand_still(m);
{% endif %}
{% if model.past is not none %}
    {{ table("past", model.past) }}
    memcpy(m->features + 1 + rc_n + rc_p, past, sizeof(double) * (rc_n + rc_p) * rc_lag);
{% endif %}
{% if startup %}
    memcpy(m->before, (const double[]){{ startup.base_input | values }}, sizeof m->before);
{% endif %}
    for (int i = 0; i < ROMCERT_PARAMETERS; i++) {
        double low = rc_low[i], high = rc_high[i], value = parameters[i];
        double slack = 1e-12 * fmax(fabs(low), fabs(high));
        if (!(low - slack <= value && value <= high + slack)) return 1;
        if (rc_logarithmic[i]) low = log(low), high = log(high), value = log(value);
        if (high > low) m->features[1 + (rc_n + rc_p) * (rc_lag + 1) + i] = (2 * value - low - high) / (high - low);
    }
{% if certificate %}
    rc_start_bound(m);
{% endif %}
    rc_observe(m);
    return 0;
}

int romcert_step(romcert_model *m, const double *inputs) {
    double change[rc_n], *variables = m->features + 1;
    memcpy(variables, m->reduced, sizeof m->reduced);
{% if startup %}
    double *block = m->blocks + ROMCERT_INPUTS * (m->step < {{ startup.lag }} ? m->step : {{ startup.lag }});
    for (int i = 0; i < ROMCERT_INPUTS; i++) block[i] = inputs[i] - m->before[i];
    if (m->step < {{ startup.lag }}) memcpy(m->before, inputs, sizeof m->before);
{% endif %}
    for (int i = 0; i < rc_p; i++) variables[rc_n + i] = {{ "m->blocks" if startup else "inputs" }}[i];
{% if operators.sampled and model.past is none %}
    for (int back = 1; !m->step && back <= rc_lag; back++) /* before the start, they were the same */
        memcpy(variables + back * (rc_n + rc_p) + rc_n, inputs, sizeof(double) * rc_p);
{% endif %}
    int failed = rc_change(m, change);
    memmove(variables + rc_n + rc_p, variables, sizeof(double) * (rc_n + rc_p) * rc_lag);
    for (int i = 0; i < rc_n; i++) {
        m->reduced[i] += failed ? NAN : change[i];
        failed |= !isfinite(m->reduced[i]);
    }
{% if certificate %}
    rc_advance_bound(m, inputs);
{% endif %}
    m->step++;
    rc_observe(m);
    return failed;
}
{% if has_basis %}

{{ table("rc_basis", model.basis | panels) }}
{{ table("rc_reference", model.frame.reference) }}

void romcert_state(const romcert_model *m, double *state) {
    rc_multiply(state, rc_basis, m->reduced, ROMCERT_STATES, rc_n);
    for (long i = 0; i < ROMCERT_STATES; i++) state[i] += rc_reference[i];
}
{% endif %}
#endif
