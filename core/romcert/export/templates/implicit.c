static const double rc_theta = {{ operators.theta }};

/* Row `row` of dP/dz, by the chain rule backwards through the products. */
static const double *rc_slopes(romcert_model *m, int row) {
    memcpy(m->slopes, rc_coefficients + (long)row * rc_features, sizeof m->slopes);
    for (int r = rc_run_count - 1; r >= 0; r--) {
        const int *run = rc_runs + 4 * r;
        for (int i = 0; i < run[2]; i++) {
            m->slopes[run[1] + i] += m->slopes[run[0] + i] * m->features[run[3]];
            m->slopes[run[3]] += m->slopes[run[0] + i] * m->features[run[1] + i];
        }
    }
    return m->slopes + 1;
}

/* Gauss-Jordan with pivoting. The last column becomes the solution. */
static void rc_solve(double system[rc_n][rc_n + 1]) {
    for (int k = 0; k < rc_n; k++) {
        int pivot = k;
        for (int i = k; i < rc_n; i++)
            if (fabs(system[i][k]) > fabs(system[pivot][k])) pivot = i;
        double scale = system[pivot][k];
        for (int j = k; j <= rc_n; j++) {
            double moved = system[pivot][j] / scale;
            system[pivot][j] = system[k][j];
            system[k][j] = moved;
        }
        for (int i = 0; i < rc_n; i++)
            for (int j = rc_n; j >= k && i != k; j--) system[i][j] -= system[i][k] * system[k][j];
    }
}

/* Newton's method for change = P(z + theta change, u), from the change of the step before. */
static int rc_change(romcert_model *m, double *change) {
    double previous = INFINITY;
    for (int iteration = 0; iteration < {{ iterations() }}; iteration++) {
        double size = 0, scale = 0;
        for (int i = 0; i < rc_n; i++) m->features[1 + i] = m->reduced[i] + rc_theta * m->change[i];
        rc_multiply_out(m->features);
        for (int i = 0; i < rc_n; i++) {
            const double *slopes = rc_slopes(m, i);
            for (int j = 0; j < rc_n; j++) m->system[i][j] = (i == j) - rc_theta * slopes[j];
            m->system[i][rc_n] = m->change[i] - rc_dot(rc_coefficients + (long)i * rc_features, m->features, rc_features);
        }
        rc_solve(m->system);
        for (int i = 0; i < rc_n; i++) {
            change[i] = m->change[i] -= m->system[i][rc_n];
            size = fmax(size, fabs(m->system[i][rc_n]));
            scale = fmax(scale, fabs(m->reduced[i]) + fabs(change[i]));
        }
        if (size <= 1e-14 * scale || (previous / 2 <= size && size <= 1e-9 * scale)) {
            memcpy(m->features + 1, m->reduced, sizeof m->reduced);
            return 0;
        }
        previous = size;
    }
    return 1;
}
