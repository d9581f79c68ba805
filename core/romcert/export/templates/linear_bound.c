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
{% endblock %}
{% block bound %}
/* The certificate. m->rich is [1; y; u - base input], and m->tail bounds |x - W y|. */
{{ table("rc_rich_coefficients", rich.operators.coefficients) }}
{{ table("rc_residual", rich.residual) }}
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
{{ table("rc_rich_outputs", certificate.output_matrix) }}
{{ table("rc_output_gains", certificate.output_gains) }}
{{ table("rc_rounding", certificate.rounding) }}
{{ table("rc_rich_start", position.coordinates) }}
{% if tested %}
{{ table("rc_input_range", tested.input_range) }}
{% endif %}

static double rc_length(const double *vector, int size) { return sqrt(rc_dot(vector, vector, size)); }

/* Whether the state after so many steps lies where the solver was tested. */
static int rc_tested(const romcert_model *m, long steps) {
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
    {{ table("basis", rich_basis) }}
    {{ table("gains", certificate.entry_gains) }}
    {{ table("range", tested.state_range) }}
    for (long i = 0; i < ROMCERT_STATES; i++) {
        double change = rc_dot(basis + i * rc_m, m->rich + 1, rc_m), doubt = gains[i] * m->tail;
        if (!(range[i] <= change - doubt && change + doubt <= range[ROMCERT_STATES + i])) return 0;
    }
{% endif %}
    return rc_length(m->rich + 1, rc_m) + m->tail <= {{ tested.radius }};
{% endif %}
{% endif %}
}

static void rc_start_bound(romcert_model *m) {
    memcpy(m->rich + 1, rc_rich_start, sizeof(double) * rc_m);
    m->tail = {{ position.tail }};
    for (int i = 0; i < rc_rate_count; i++) m->sums[i] = m->tail;
    if (!rc_tested(m, 0)) m->tail = INFINITY;
}

static void rc_advance_bound(romcert_model *m, const double *inputs) {
    const double *weights = m->step < {{ rich.growth.horizon }} ? rc_weights : rc_lasting;
    double *v = m->rich, change[rc_m], source = 0, total = 0, margin = 1;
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
    for (int i = 0; i < rc_residual_rows; i++) source += pow(rc_dot(rc_residual + i * rc_width, v, rc_width), 2);
    source = sqrt(source) + rc_relative_noise * (rc_length(v + 1, rc_m) + m->tail);
    for (int i = 0; i < rc_width; i++) source += rc_noise[i] * fabs(v[i]);
    for (int i = 0; i < rc_m; i++) change[i] = rc_dot(rc_rich_coefficients + i * rc_width, v, rc_width);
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
    for (int i = 0; i < ROMCERT_OUTPUTS; i++) {
        double own = fabs(rc_dot(rc_rich_outputs + i * rc_m, gap, rc_m));
        m->output_bound[i] = isfinite(rest) ? own + rc_output_gains[i] * rest : INFINITY;
    }
}
{% endblock %}
