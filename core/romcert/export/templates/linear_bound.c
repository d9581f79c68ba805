{% extends "model.c" %}
{% set rich = certificate.rich %}
{% set position, swept_steps = certificate.start(model, none) %}
{% set tested = certificate.tested %}
{% set rich_basis = entries_of(model, certificate) %}
{% block bound_sizes %}
enum {
    rc_m = {{ rich.operators.rank }}, rc_width = 1 + rc_m + rc_p,
    rc_residual_rows = {{ rich.residual | length }}, rc_rate_count = {{ rich.growth.rates | length }}
};
{% endblock %}
{% block bound_fields %}
    double rich[{{ 1 + rich.operators.rank + operators.input_size }}], sums[{{ rich.growth.rates | length + 1 }}], tail;
    double centre[{{ rich.operators.rank }}], slack; /* within this distance of it, each entry is in its tested range */
{% endblock %}
{% block bound %}
/* The certificate. m->rich is [1; y; u - base input], and m->tail bounds |x - W y|. */
{{ table("rc_rich_coefficients", rich.operators.coefficients | panels) }}
{{ table("rc_residual", rich.residual | panels) }}
{{ table("rc_noise", rich.noise) }}
static const double rc_relative_noise = {{ rich.relative_noise }};
{{ table("rc_base_input", rich.base_input) }}
{{ table("rc_rates", rich.growth.rates) }}
{{ table("rc_weights", rich.growth.weights) }}
{% if rich.growth.lasting is not none %}
{{ table("rc_lasting", rich.growth.lasting) }}
{% else %}
static const double *const rc_lasting = NULL;
{% endif %}
{{ table("rc_rich_outputs", certificate.output_matrix | panels) }}
{{ table("rc_output_gains", certificate.output_gains) }}
{{ table("rc_rounding", certificate.rounding) }}
{{ table("rc_rich_start", position.coordinates) }}
{% if tested %}
{{ table("rc_input_range", tested.input_range) }}
{% endif %}

static double rc_length(const double *vector, int size) { return sqrt(rc_dot(vector, vector, size)); }

{% if tested and tested.state_range is not none and rich_basis is not none %}
/* Whether each entry is in its tested range. This state becomes the centre. */
static int rc_entries_tested(romcert_model *m) {
    {{ table("basis", rich_basis | panels) }}
    {{ table("gains", certificate.entry_gains) }}
    {{ table("range", tested.state_range) }}
    double changes[{{ panel }}], slack = INFINITY;
    for (long i = 0; i < ROMCERT_STATES; i++) {
        if (i % {{ panel }} == 0) rc_multiply(changes, basis + i * rc_m, m->rich + 1, {{ panel }}, rc_m);
        double below = changes[i % {{ panel }}] - range[i], above = range[ROMCERT_STATES + i] - changes[i % {{ panel }}];
        double room = below < above ? below : above;
        if (!(gains[i] * m->tail <= room)) return 0;
        if (room < slack * gains[i]) slack = room / gains[i];
    }
    memcpy(m->centre, m->rich + 1, sizeof m->centre);
    m->slack = slack;
    return 1;
}

{% endif %}
/* Whether the state after so many steps lies where the solver was tested. */
static int rc_tested(romcert_model *m, long steps) {
{% if not tested %}
    (void)m, (void)steps;
    return 1;
{% else %}
    if (steps < {{ swept_steps + (swept_steps > 0) }}) return 1;
{% if tested.state_range is not none and rich_basis is none %}
    (void)m;
    return 0; /* the basis is too large for this file */
{% else %}
{% if tested.state_range is not none %}
    double moved[rc_m];
    for (int i = 0; i < rc_m; i++) moved[i] = m->rich[1 + i] - m->centre[i];
    if (!(rc_length(moved, rc_m) + m->tail < m->slack || rc_entries_tested(m))) return 0;
{% endif %}
    return rc_length(m->rich + 1, rc_m) + m->tail <= {{ tested.radius }};
{% endif %}
{% endif %}
}

static void rc_start_bound(romcert_model *m) {
    memcpy(m->rich + 1, rc_rich_start, sizeof(double) * rc_m);
    m->tail = {{ position.tail }};
    m->slack = -1;
    for (int i = 0; i < rc_rate_count; i++) m->sums[i] = m->tail;
    if (!rc_tested(m, 0)) m->tail = INFINITY;
}

static void rc_advance_bound(romcert_model *m, const double *inputs) {
    const double *weights = m->step < {{ rich.growth.horizon }} ? rc_weights : rc_lasting;
    double *v = m->rich, change[rc_m], residual[rc_residual_rows + 1], total = 0, margin = 1;
    int inside = weights != NULL && isfinite(m->tail);
    v[0] = 1;
    for (int i = 0; i < rc_p; i++) {
        v[1 + rc_m + i] = inputs[i] - rc_base_input[i];
{% if tested %}
        inside &= rc_input_range[i] <= inputs[i] && inputs[i] <= rc_input_range[rc_p + i];
{% endif %}
    }
    if (!inside) {
        m->tail = INFINITY;
        return;
    }
    rc_multiply(residual, rc_residual, v, rc_residual_rows, rc_width);
    double source = rc_length(residual, rc_residual_rows) + rc_relative_noise * (rc_length(v + 1, rc_m) + m->tail);
    for (int i = 0; i < rc_width; i++) source += rc_noise[i] * fabs(v[i]);
    rc_multiply(change, rc_rich_coefficients, v, rc_m, rc_width);
    for (int i = 0; i < rc_m; i++) v[1 + i] += change[i];
    source += rc_relative_noise * rc_length(v + 1, rc_m);
    for (int i = 0; i < rc_rate_count; i++) {
        m->sums[i] = rc_rates[i] * m->sums[i] + source;
        total += weights[i] * m->sums[i];
        margin -= rc_relative_noise * weights[i];
    }
    m->tail = margin > 0 ? total / margin : INFINITY;
    for (int i = 0; i < rc_rate_count; i++) m->sums[i] += rc_relative_noise * m->tail;
    if (!rc_tested(m, m->step + 1)) m->tail = INFINITY;
}

static void rc_report_bound(romcert_model *m) {
    double gap[rc_m], sizes = rc_length(m->rich + 1, rc_m) + rc_length(m->reduced, rc_n);
    double rest = m->tail + rc_rounding[0] + rc_rounding[1] * sizes;
    for (int i = 0; i < rc_m; i++) gap[i] = m->rich[1 + i] - (i < rc_n ? m->reduced[i] : 0);
    m->error_bound = isfinite(rest) ? rc_length(gap, rc_m) + rest : INFINITY;
    rc_multiply(m->output_bound, rc_rich_outputs, gap, ROMCERT_OUTPUTS, rc_m);
    for (int i = 0; i < ROMCERT_OUTPUTS; i++)
        m->output_bound[i] = isfinite(rest) ? fabs(m->output_bound[i]) + rc_output_gains[i] * rest : INFINITY;
}
{% endblock %}
