{% extends "model.c" %}
{% block bound_sizes %}
enum { rc_m = {{ certificate.embedding | length }}, rc_width = 1 + rc_m + rc_p, rc_separation_rows = {{ certificate.separation | length }} };
{% endblock %}
{% block bound_fields %}
    double rich[{{ 1 + certificate.embedding | length + operators.input_size }}], last_inputs[{{ PREFIX }}_INPUTS + 1], squared_activity;
{% endblock %}
{% block bound %}
/* The certificate. m->rich is [1; y; u]. The activity sums the changes of the inputs. */
{{ table("rc_rich_coefficients", polynomial(certificate.rich).coefficients | panels) }}
{{ table("rc_embedding", certificate.embedding | panels) }}
{{ table("rc_separation", certificate.separation | panels) }}
{{ table("rc_rich_outputs", certificate.output_matrix | panels) }}
{{ table("rc_noise", certificate.tails[0]) }}
{{ table("rc_misfit", certificate.tails[1]) }}
{{ table("rc_base_input", certificate.base_input) }}
{{ table("rc_swings", certificate.swings) }}
{{ table("rc_input_range", certificate.input_range) }}

static void rc_start_bound(romcert_model *m) {
    m->rich[0] = m->squared_activity = 1;
    memcpy(m->last_inputs, rc_base_input, sizeof(double) * ROMCERT_INPUTS);
}

static void rc_advance_bound(romcert_model *m, const double *inputs) {
    double change[rc_m];
    int inside = m->step < {{ certificate.horizon }};
    for (int i = 0; i < ROMCERT_INPUTS; i++) {
        inside &= rc_input_range[i] <= inputs[i] && inputs[i] <= rc_input_range[ROMCERT_INPUTS + i];
        m->squared_activity += pow((inputs[i] - m->last_inputs[i]) / rc_swings[i], 2);
        m->last_inputs[i] = inputs[i];
    }
    if (!inside) m->squared_activity = INFINITY;
    memcpy(m->rich + 1 + rc_m, m->features + 1 + rc_n, sizeof(double) * rc_p);
    rc_multiply(change, rc_rich_coefficients, m->rich, rc_m, rc_width);
    for (int i = 0; i < rc_m; i++) m->rich[1 + i] += change[i];
}

/* Of the state's norm if `which` is 0, and else of an output. */
static double rc_with_tails(const romcert_model *m, double gap, int which) {
    double bound = gap + rc_noise[which] + rc_misfit[which] * sqrt(m->squared_activity);
    return isfinite(bound) ? bound : INFINITY;
}

static void rc_report_bound(romcert_model *m) {
    double gap[rc_m], apart[rc_separation_rows + 1];
    rc_multiply(gap, rc_embedding, m->reduced, rc_m, rc_n);
    for (int i = 0; i < rc_m; i++) gap[i] = m->rich[1 + i] - gap[i];
    rc_multiply(apart, rc_separation, gap, rc_separation_rows, rc_m);
    m->error_bound = rc_with_tails(m, sqrt(rc_dot(apart, apart, rc_separation_rows)), 0);
    rc_multiply(m->output_bound, rc_rich_outputs, gap, ROMCERT_OUTPUTS, rc_m);
    for (int i = 0; i < ROMCERT_OUTPUTS; i++) m->output_bound[i] = rc_with_tails(m, fabs(m->output_bound[i]), 1 + i);
}
{% endblock %}
