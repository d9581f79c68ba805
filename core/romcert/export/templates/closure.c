/* The closure: a sum of Matern kernels of the distances from centres, stored by coordinate. */
enum { rc_d = {{ closure.embedding | length }}, rc_centre_count = {{ closure.centres | length }}, rc_variables = rc_features - 1 };
{{ table("rc_embedding", closure.embedding | panels) }}
{{ table("rc_centres", closure.centres.T) }}
{{ table("rc_weights", closure.weights | panels) }}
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
    double point[rc_d], values[rc_centre_count] = {0}, closure[rc_n];
    rc_multiply_out(m->features);
    rc_multiply(change, rc_coefficients, m->features, rc_n, rc_features);
    rc_multiply(point, rc_embedding, m->features + 1, rc_d, rc_variables);
    for (long i = 0; i < rc_d; i++)
        for (int j = 0; j < rc_centre_count; j++) {
            double gap = point[i] - rc_centres[i * rc_centre_count + j];
            values[j] += gap * gap;
        }
    for (int j = 0; j < rc_centre_count; j++) {
        double distance = sqrt(values[j]);
        values[j] = (1 + distance + values[j] / 3) * exp(-distance);
    }
    rc_multiply(closure, rc_weights, values, rc_n, rc_centre_count);
    for (int i = 0; i < rc_n; i++) change[i] += closure[i];
    return 0;
}
