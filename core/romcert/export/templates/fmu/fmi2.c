{% from "fmu/unsupported.c" import head, of_no_variables, unsupported %}
/* The FMI 2.0 co-simulation interface of model.c. */
#ifndef FMI2_FUNCTION_PREFIX
#define FMI2_FUNCTION_PREFIX {{ identifier }}_
#endif
#include "fmi2Functions.h"

typedef fmi2CallbackLogger logger;

{% include "fmu/instance.c" %}

/* The logger takes a format, and messages hold users' names. */
static void write_log(const journal *j, status level, const char *category, const char *message) {
    j->log(j->environment, j->name, level, category, "%s", message);
}

FMI2_Export const char *fmi2GetTypesPlatform(void) { return "default"; }
FMI2_Export const char *fmi2GetVersion(void) { return "2.0"; }

/* `debugging` is for further messages: in FMI 2.0 every warning and error comes with its reason. */
FMI2_Export void *fmi2Instantiate(const char *name, fmi2Type type, const char *guid, const char *resources,
                                  const fmi2CallbackFunctions *calls, int visible, int debugging) {
    journal j = { calls ? calls->logger : NULL, calls ? calls->componentEnvironment : NULL, name, 1, 1 };
    (void)resources, (void)visible, (void)debugging;
    return type == fmi2CoSimulation ? create(j, guid) : refuse(j, "This FMU is for co-simulation.");
}

FMI2_Export void fmi2FreeInstance(void *c) { free(c); }

FMI2_Export status fmi2SetDebugLogging(void *c, int on, size_t count, const char *const *categories) {
    return set_logging(c, on, count, categories);
}

FMI2_Export status fmi2SetupExperiment(void *c, int has_tolerance, double tolerance, double start, int has_stop, double stop) {
    (void)has_tolerance, (void)tolerance, (void)has_stop, (void)stop;
    return start_at(c, start);
}

FMI2_Export status fmi2EnterInitializationMode(void *c) { return start_at(c, ((instance *)c)->now.start_time); }
FMI2_Export status fmi2ExitInitializationMode(void *c) { return begin(c); }
FMI2_Export status fmi2Terminate(void *c) { return end(c); }
FMI2_Export status fmi2Reset(void *c) { return reset(c); }

FMI2_Export status fmi2GetReal(void *c, const unsigned *references, size_t count, double *values) {
    return get(c, references, count, values);
}

FMI2_Export status fmi2SetReal(void *c, const unsigned *references, size_t count, const double *values) {
    return set(c, references, count, values);
}

FMI2_Export status fmi2DoStep(void *c, double time, double size, int no_return) {
    (void)no_return;
    return advance(c, time, size);
}

FMI2_Export status fmi2GetFMUstate(void *c, void **state) { return save(c, &((instance *)c)->now, state); }
FMI2_Export status fmi2SetFMUstate(void *c, void *state) { return restore(c, state); }
FMI2_Export status fmi2FreeFMUstate(void *c, void **state) { return (void)c, forget(state); }

FMI2_Export status fmi2SerializedFMUstateSize(void *c, void *state, size_t *size) {
    (void)c, (void)state;
    *size = serialised_size;
    return SUCCESS;
}

FMI2_Export status fmi2SerializeFMUstate(void *c, void *state, char *bytes, size_t size) {
    return serialise(c, state, bytes, size);
}

FMI2_Export status fmi2DeSerializeFMUstate(void *c, const char *bytes, size_t size, void **state) {
    return deserialise(c, bytes, size, state);
}

FMI2_Export status fmi2GetRealStatus(void *c, const fmi2StatusKind kind, double *value) {
    *value = ((instance *)c)->now.values[first_time];
    return kind == fmi2LastSuccessfulTime ? SUCCESS : fmi2Discard;
}

FMI2_Export status fmi2GetBooleanStatus(void *c, const fmi2StatusKind kind, int *value) {
    (void)c;
    *value = 0;
    return kind == fmi2Terminated ? SUCCESS : fmi2Discard;
}

/* An FMU loads only if it exports every function of the standard. */
{% for name, type in {"": "status *", "Integer": "int *", "String": "const char **"}.items() %}
{{ head(2, "Get" ~ name ~ "Status", ["const fmi2StatusKind", type]) }}    return (void)c, fmi2Discard;
}
{% endfor %}
{% for name, type in {"Integer": "int", "Boolean": "int", "String": "const char *"}.items() %}
{{ of_no_variables(2, "Get" ~ name, [type ~ " *"]) -}}
{{ of_no_variables(2, "Set" ~ name, [type ~ " const *"]) -}}
{% endfor %}
{{ of_no_variables(2, "SetRealInputDerivatives", ["const int *", "const double *"]) -}}
{{ of_no_variables(2, "GetRealOutputDerivatives", ["const int *", "double *"]) -}}
{{ unsupported(2, "GetDirectionalDerivative", ["const unsigned *", "size_t"] * 2 + ["const double *", "double *"]) -}}
{{ unsupported(2, "CancelStep", []) -}}
