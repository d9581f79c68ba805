/* The FMI 2.0 co-simulation interface of model.c. A value reference indexes `values`. */
#include <stdlib.h>

#include "model.c"

#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#else
#define EXPORT __attribute__((visibility("default")))
#endif
#ifndef FMI2_FUNCTION_PREFIX
#define FMI2_FUNCTION_PREFIX
#endif
#define JOIN(a, b) a##b
#define PREFIXED(a, b) JOIN(a, b)
#define FMI(name) PREFIXED(FMI2_FUNCTION_PREFIX, fmi2##name)

typedef enum { OK, WARNING, DISCARD, FAILURE } status;
typedef struct {
    void (*logger)(void *, const char *, status, const char *, const char *, ...);
    void *allocate, *release, *step_finished, *environment;
} callbacks;

enum {
{% for group, first in firsts.items() %}
    first_{{ group }} = {{ first }},
{% endfor %}
    value_count = {{ count }}
};

typedef struct {
    romcert_model model;
    double values[value_count + 1], time;
    int stepping;
} snapshot;

typedef struct {
    snapshot now;
    callbacks calls;
    char name[256];
} instance;

static status fail(instance *c, const char *message) {
    if (c && c->calls.logger) c->calls.logger(c->calls.environment, c->name, FAILURE, "logStatusError", "%s", message);
    return FAILURE;
}

static void publish(snapshot *s) {
    memcpy(s->values + first_reduced, s->model.reduced, sizeof s->model.reduced);
    memcpy(s->values + first_output, s->model.outputs, sizeof(double) * ROMCERT_OUTPUTS);
{% if "state" in firsts %}
    romcert_state(&s->model, s->values + first_state);
{% endif %}
{% if "error_bound" in firsts %}
    s->values[first_error_bound] = s->model.error_bound;
    memcpy(s->values + first_output_bound, s->model.output_bound, sizeof(double) * ROMCERT_OUTPUTS);
{% endif %}
}

static status start(instance *c) {
    if (romcert_init(&c->now.model, c->now.values + first_parameter))
        return fail(c, "A parameter is outside the range that the model was learned for.");
    publish(&c->now);
    return OK;
}

EXPORT const char *FMI(GetTypesPlatform)(void) { return "default"; }
EXPORT const char *FMI(GetVersion)(void) { return "2.0"; }

EXPORT status FMI(Reset)(instance *c) {
    static const double defaults[] = {{ defaults | values }};
    memset(&c->now, 0, sizeof c->now);
    memcpy(c->now.values + first_parameter, defaults, sizeof(double) * ROMCERT_PARAMETERS);
    return start(c);
}

EXPORT instance *FMI(Instantiate)(const char *name, int type, const char *guid, const char *resources,
                                  const callbacks *calls, int visible, int logging) {
    instance *c = type == 1 && guid && !strcmp(guid, "{{ guid }}") ? calloc(1, sizeof *c) : NULL;
    if (!c) return NULL;
    if (calls) c->calls = *calls;
    if (name) strncpy(c->name, name, sizeof c->name - 1);
    FMI(Reset)(c);
    return c;
}

EXPORT void FMI(FreeInstance)(instance *c) { free(c); }

EXPORT status FMI(SetupExperiment)(instance *c, int has_tolerance, double tolerance, double begin,
                                   int has_end, double end) {
    c->now.time = begin;
    return OK;
}

EXPORT status FMI(ExitInitializationMode)(instance *c) {
    c->now.stepping = 1;
    return start(c);
}

EXPORT status FMI(GetReal)(instance *c, const unsigned *references, size_t count, double *values) {
    for (size_t i = 0; i < count; i++) {
        if (references[i] >= value_count) return fail(c, "There is no such variable.");
        values[i] = c->now.values[references[i]];
    }
    return OK;
}

EXPORT status FMI(SetReal)(instance *c, const unsigned *references, size_t count, const double *values) {
    for (size_t i = 0; i < count; i++) {
        if (references[i] >= (c->now.stepping ? first_parameter : first_output))
            return fail(c, "Only inputs can be set and, before the start, parameters.");
        c->now.values[references[i]] = values[i];
    }
    return OK;
}

EXPORT status FMI(DoStep)(instance *c, double time, double size, int no_return) {
    double steps = round(size / ROMCERT_DT);
    if (!c->now.stepping) return fail(c, "The model is not initialised.");
    if (!(steps >= 1 && fabs(size / ROMCERT_DT - steps) <= 1e-6))
        return fail(c, "The communication step must be a multiple of the model's step, {{ model.dt }}.");
    for (double k = 0; k < steps; k++)
        if (romcert_step(&c->now.model, c->now.values + first_input)) return fail(c, "The prediction diverged.");
    c->now.time = time + size;
    publish(&c->now);
    return OK;
}

EXPORT status FMI(GetFMUstate)(instance *c, snapshot **state) {
    if (!*state && !(*state = malloc(sizeof **state))) return fail(c, "Out of memory.");
    **state = c->now;
    return OK;
}

EXPORT status FMI(SetFMUstate)(instance *c, const snapshot *state) {
    c->now = *state;
    return OK;
}

EXPORT status FMI(FreeFMUstate)(instance *c, snapshot **state) {
    free(*state);
    *state = NULL;
    return OK;
}

EXPORT status FMI(GetRealStatus)(instance *c, int kind, double *value) {
    *value = c->now.time;
    return kind == 2 ? OK : DISCARD; /* the last successful time */
}

EXPORT status FMI(GetBooleanStatus)(instance *c, int kind, int *value) {
    *value = 0;
    return kind == 3 ? OK : DISCARD; /* whether it has terminated */
}

/* An FMU loads only if it exports every function of the standard. */
{% for name in ("SetDebugLogging", "EnterInitializationMode", "Terminate") %}
EXPORT status FMI({{ name }})(instance *c) { return OK; }
{% endfor %}
{% for name in ("GetStatus", "GetIntegerStatus", "GetStringStatus") %}
EXPORT status FMI({{ name }})(instance *c) { return DISCARD; }
{% endfor %}
{% for name in ("GetInteger", "GetBoolean", "GetString", "SetInteger", "SetBoolean", "SetString") %}
EXPORT status FMI({{ name }})(instance *c, const unsigned *references, size_t count, void *values) {
    return count ? fail(c, "All variables are real.") : OK;
}
{% endfor %}
{% for name in ("SerializedFMUstateSize", "SerializeFMUstate", "DeSerializeFMUstate", "GetDirectionalDerivative", "SetRealInputDerivatives", "GetRealOutputDerivatives", "CancelStep") %}
EXPORT status FMI({{ name }})(instance *c) { return fail(c, "fmi2{{ name }} is not supported."); }
{% endfor %}
