/* x'' = -k x - x' + u1 + 2 u2, for FMI 2 and 3. Functions that do nothing are in oscillator.py. */
#include <stdlib.h>

enum { X, V, DX, DV, U1, U2, K, FAULT, REACTION, COUNT };
enum { OK, ERROR = 3 };
typedef double Model[COUNT];

static void *created(void) {
    double *m = calloc(COUNT, sizeof(double));
    m[X] = 0.5, m[K] = 4;
    return m;
}

static void update(Model m) {
    m[DX] = m[V];
    m[DV] = -m[K] * m[X] - m[V] + m[U1] + 2 * m[U2];
    m[REACTION] = m[K] * m[X] - m[U1];
}

/* The midpoint rule, in steps so short that it is exact to nine digits. */
static int advance(Model m, double step) {
    if (m[FAULT] == 1) abort();
    if (m[FAULT] == 2) return ERROR;
    if (m[FAULT] == 3) exit(0);
    for (int i = 0; i < 10000; i++) {
        double x = m[X], v = m[V];
        for (int half = 1; half <= 2; half++) {
            update(m);
            m[X] = x + half * step / 20000 * m[DX], m[V] = v + half * step / 20000 * m[DV];
        }
    }
    return OK;
}

static int get(Model m, int first, double *values, size_t count) {
    update(m);
    for (size_t i = 0; i < count; i++) values[i] = m[first + i];
    return OK;
}

static int set(Model m, int first, const double *values, size_t count) {
    for (size_t i = 0; i < count; i++) m[first + i] = values[i];
    return OK;
}

#define STATES(fmi, derivatives) \
    int fmi##GetContinuousStates(Model m, double *x, size_t n) { return get(m, X, x, n); } \
    int fmi##SetContinuousStates(Model m, double *x, size_t n) { return set(m, X, x, n); } \
    int fmi##derivatives(Model m, double *x, size_t n) { return get(m, DX, x, n); } \
    int fmi##GetNominalsOfContinuousStates(Model m, double *x) { x[0] = x[1] = 1; return OK; } \
    int fmi##DoStep(Model m, double time, double step) { return advance(m, step); }
STATES(fmi2, GetDerivatives)
STATES(fmi3, GetContinuousStateDerivatives)

void *fmi2Instantiate() { return created(); }
void *fmi3InstantiateCoSimulation() { return created(); }
void *fmi3InstantiateModelExchange() { return created(); }

/* One variable at a time. */
int fmi2GetReal(Model m, unsigned *at, size_t n, double *x) { return get(m, *at, x, 1); }
int fmi2SetReal(Model m, unsigned *at, size_t n, double *x) { return set(m, *at, x, 1); }
int fmi3GetFloat64(Model m, unsigned *at, size_t n, double *x, size_t k) { return get(m, *at, x, k); }
int fmi3SetFloat64(Model m, unsigned *at, size_t n, double *x, size_t k) { return set(m, *at, x, k); }
