/* The closure: a sum of Matern kernels of the distances from centres, with rc_n weights each. */
enum { rc_d = {{ closure.embedding | length }}, rc_centre_count = {{ closure.centres | length }}, rc_variables = rc_features - 1 };
{{ table("rc_embedding", closure.embedding) }}
{{ table("rc_centres", closure.centres) }}
{{ table("rc_weights", closure.weights.T) }}
{{ table("rc_base_input", closure.base_input) }}

/* Before its start, a run stands still under the base input. */
static void rc_stand_still(romcert_model *m) {
    for (int back = 1; back <= rc_lag; back++) {
        double *earlier = m->features + 1 + back * (rc_n + rc_p);
        memcpy(earlier, m->reduced, sizeof m->reduced);
        for (int i = 0; i < rc_p; i++) earlier[rc_n + i] = rc_base_input[i];
    }
}

static int rc_change(romcert_model *m, double *change) {
    double point[rc_d];
    rc_multiply_out(m->features);
    for (int i = 0; i < rc_n; i++) change[i] = rc_polynomial(m->features, i);
    for (int i = 0; i < rc_d; i++) point[i] = rc_dot(rc_embedding + i * rc_variables, m->features + 1, rc_variables);
    for (long j = 0; j < rc_centre_count; j++) {
        double square = 0;
        for (int i = 0; i < rc_d; i++) {
            double gap = point[i] - rc_centres[j * rc_d + i];
            square += gap * gap;
        }
        double distance = sqrt(square), value = (1 + distance + square / 3) * exp(-distance);
        for (int i = 0; i < rc_n; i++) change[i] += value * rc_weights[j * rc_n + i];
    }
    return 0;
}
