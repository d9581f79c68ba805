/* The reduced model "{{ model.name | word }}", exported by romcert. C99; link with -lm.
 *
 *     romcert_model m;
 *     romcert_init(&m, parameters);    0, or 1 if a parameter is outside its range
 *     romcert_step(&m, inputs);        0, or 1 if the prediction diverged
 *     m.reduced, m.outputs{{ ", m.error_bound, m.output_bound" if certificate }}
{% if has_basis %}
 *     romcert_state(&m, state);        the full state
{% endif %}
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
#include <math.h>
#include <string.h>

#define ROMCERT_DT {{ model.dt }}
#define ROMCERT_RANK {{ model.rank }}
#define ROMCERT_STATES {{ model.state_size }}
#define ROMCERT_INPUTS {{ model.input_size }}
#define ROMCERT_OUTPUTS {{ model.outputs.offset | length if model.outputs else 0 }}
#define ROMCERT_PARAMETERS {{ operators.parameters | length }}

enum {
    rc_n = ROMCERT_RANK, rc_p = {{ operators.input_size }}, rc_lag = {{ operators.lag }},
    rc_features = {{ schedule.size }}, rc_run_count = {{ schedule.runs | length }}
};
{% block bound_sizes %}{% endblock %}

/* Arrays have one spare entry where they could be empty. */
typedef struct {
    long step;
    double reduced[ROMCERT_RANK], outputs[ROMCERT_OUTPUTS + 1];
{% if certificate %}
    double error_bound, output_bound[ROMCERT_OUTPUTS + 1]; /* INFINITY outside the scope */
{% endif %}
{% block bound_fields %}{% endblock %}
{% if startup %}
    double blocks[rc_p], before[ROMCERT_INPUTS]; /* the inputs' change in each start-up step, and since */
{% endif %}
    double features[rc_features]; /* 1, z, u, earlier z and u, parameters, their products */
{% if operators.theta %}
    double change[rc_n], slopes[rc_features], system[rc_n][rc_n + 1];
{% endif %}
} romcert_model;

static const double rc_start[] = {{ start | values }};
static const double rc_low[] = {{ operators.parameters | map(attribute="low") | list | values }};
static const double rc_high[] = {{ operators.parameters | map(attribute="high") | list | values }};
static const int rc_logarithmic[] = {{ operators.parameters | map(attribute="logarithmic") | map("int") | list | values }};
/* target, source, length, factor */
static const int rc_runs[] = {{ schedule.runs | values }};
static const double rc_coefficients[] = {{ operators.dense | values }};
static const double rc_output_matrix[] = {{ (model.outputs.matrix if model.outputs else []) | values }};
static const double rc_output_offset[] = {{ (model.outputs.offset if model.outputs else []) | values }};

static double rc_dot(const double *a, const double *b, int length) {
    double sum = 0;
    for (int i = 0; i < length; i++) sum += a[i] * b[i];
    return sum;
}

static void rc_multiply_out(double *features) {
    for (const int *run = rc_runs; run < rc_runs + 4 * rc_run_count; run += 4)
        for (int i = 0; i < run[2]; i++) features[run[0] + i] = features[run[1] + i] * features[run[3]];
}

static double rc_polynomial(const double *features, int row) {
    return rc_dot(rc_coefficients + (long)row * rc_features, features, rc_features);
}

{% if operators.theta %}
{% include "implicit.c" %}
{% elif closure %}
{% include "closure.c" %}
{% else %}
static int rc_change(romcert_model *m, double *change) {
    rc_multiply_out(m->features);
    for (int i = 0; i < rc_n; i++) change[i] = rc_polynomial(m->features, i);
    return 0;
}
{% endif %}

{% block bound %}{% endblock %}

static void rc_observe(romcert_model *m) {
    for (int i = 0; i < ROMCERT_OUTPUTS; i++)
        m->outputs[i] = rc_dot(rc_output_matrix + i * rc_n, m->reduced, rc_n) + rc_output_offset[i];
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
    static const double past[] = {{ model.past | values }};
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

static const double rc_basis[] = {{ model.basis | values }};
static const double rc_reference[] = {{ model.frame.reference | values }};

void romcert_state(const romcert_model *m, double *state) {
    for (long i = 0; i < ROMCERT_STATES; i++)
        state[i] = rc_dot(rc_basis + i * rc_n, m->reduced, rc_n) + rc_reference[i];
}
{% endif %}
