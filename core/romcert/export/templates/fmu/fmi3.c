{% from "fmu/unsupported.c" import of_no_variables, unsupported %}
/* The FMI 3.0 co-simulation interface of model.c. */
#ifndef FMI3_FUNCTION_PREFIX
#define FMI3_FUNCTION_PREFIX {{ identifier }}_
#endif
#include "fmi3Functions.h"

typedef fmi3LogMessageCallback logger;

{% include "fmu/instance.c" %}

static void write_log(const journal *j, status level, const char *category, const char *message) {
    j->log(j->environment, level, category, message);
}

FMI3_Export const char *fmi3GetVersion(void) { return "3.0"; }

FMI3_Export void *fmi3InstantiateCoSimulation(const char *name, const char *token, const char *resources, bool visible,
                                              bool logging, bool events, bool early_return, const unsigned *intermediate,
                                              size_t intermediate_count, void *environment, logger write,
                                              fmi3IntermediateUpdateCallback update) {
    journal j = { write, environment, name, logging, logging };
    (void)resources, (void)visible, (void)early_return, (void)intermediate, (void)intermediate_count, (void)update;
    return events ? refuse(j, "This FMU has no event mode.") : create(j, token);
}

FMI3_Export void *fmi3InstantiateModelExchange(const char *name, const char *token, const char *resources, bool visible,
                                               bool logging, void *environment, logger write) {
    (void)token, (void)resources, (void)visible;
    return refuse((journal){ write, environment, name, logging, logging }, "This FMU is for co-simulation.");
}

FMI3_Export void *fmi3InstantiateScheduledExecution(const char *name, const char *token, const char *resources,
                                                    bool visible, bool logging, void *environment, logger write,
                                                    fmi3ClockUpdateCallback update, fmi3LockPreemptionCallback lock,
                                                    fmi3UnlockPreemptionCallback unlock) {
    (void)update, (void)lock, (void)unlock;
    return fmi3InstantiateModelExchange(name, token, resources, visible, logging, environment, write);
}

FMI3_Export void fmi3FreeInstance(void *c) { free(c); }

FMI3_Export status fmi3SetDebugLogging(void *c, bool on, size_t count, const char *const *categories) {
    return set_logging(c, on, count, categories);
}

FMI3_Export status fmi3EnterInitializationMode(void *c, bool has_tolerance, double tolerance, double start, bool has_stop,
                                               double stop) {
    (void)has_tolerance, (void)tolerance, (void)has_stop, (void)stop;
    return start_at(c, start);
}

FMI3_Export status fmi3ExitInitializationMode(void *c) { return begin(c); }
FMI3_Export status fmi3Terminate(void *c) { return end(c); }
FMI3_Export status fmi3Reset(void *c) { return reset(c); }

FMI3_Export status fmi3GetFloat64(void *c, const unsigned *references, size_t count, double *values, size_t length) {
    return count == length ? get(c, references, count, values) : fail(c, "Each variable has one value.");
}

FMI3_Export status fmi3SetFloat64(void *c, const unsigned *references, size_t count, const double *values, size_t length) {
    return count == length ? set(c, references, count, values) : fail(c, "Each variable has one value.");
}

FMI3_Export status fmi3DoStep(void *c, double time, double size, bool no_return, bool *event, bool *terminate,
                              bool *early_return, double *reached) {
    status result = advance(c, time, size);
    (void)no_return;
    *event = *terminate = *early_return = false;
    *reached = ((instance *)c)->now.values[first_time];
    return result;
}

FMI3_Export status fmi3GetFMUState(void *c, void **state) { return save(c, &((instance *)c)->now, state); }
FMI3_Export status fmi3SetFMUState(void *c, void *state) { return restore(c, state); }
FMI3_Export status fmi3FreeFMUState(void *c, void **state) { return (void)c, forget(state); }

FMI3_Export status fmi3SerializedFMUStateSize(void *c, void *state, size_t *size) {
    (void)c, (void)state;
    *size = serialised_size;
    return SUCCESS;
}

FMI3_Export status fmi3SerializeFMUState(void *c, void *state, uint8_t *bytes, size_t size) {
    return serialise(c, state, bytes, size);
}

FMI3_Export status fmi3DeserializeFMUState(void *c, const uint8_t *bytes, size_t size, void **state) {
    return deserialise(c, bytes, size, state);
}

/* An FMU loads only if it exports every function of the standard. */
{% set types = {
    "Float32": "float", "Boolean": "bool", "String": "const char *",
    "Int8": "int8_t", "Int16": "int16_t", "Int32": "int32_t", "Int64": "int64_t",
    "UInt8": "uint8_t", "UInt16": "uint16_t", "UInt32": "uint32_t", "UInt64": "uint64_t",
} %}
{% for name, type in types.items() %}
{{ of_no_variables(3, "Get" ~ name, [type ~ " *", "size_t"]) -}}
{{ of_no_variables(3, "Set" ~ name, [type ~ " const *", "size_t"]) -}}
{% endfor %}
{% for name, rest in {
    "GetBinary": ["size_t *", "const uint8_t **", "size_t"],
    "SetBinary": ["const size_t *", "const uint8_t *const *", "size_t"],
    "GetClock": ["bool *"],
    "SetClock": ["const bool *"],
    "GetIntervalDecimal": ["double *", "fmi3IntervalQualifier *"],
    "GetIntervalFraction": ["uint64_t *", "uint64_t *", "fmi3IntervalQualifier *"],
    "GetShiftDecimal": ["double *"],
    "GetShiftFraction": ["uint64_t *", "uint64_t *"],
    "SetIntervalDecimal": ["const double *"],
    "SetIntervalFraction": ["const uint64_t *", "const uint64_t *"],
    "SetShiftDecimal": ["const double *"],
    "SetShiftFraction": ["const uint64_t *", "const uint64_t *"],
    "GetOutputDerivatives": ["const int32_t *", "double *", "size_t"],
}.items() %}
{{ of_no_variables(3, name, rest) -}}
{% endfor %}
{% set derivative = ["const unsigned *", "size_t"] * 2 + ["const double *", "size_t", "double *", "size_t"] %}
{% for name, all in {
    "GetNumberOfVariableDependencies": ["unsigned", "size_t *"],
    "GetVariableDependencies": ["unsigned", "size_t *", "unsigned *", "size_t *", "fmi3DependencyKind *", "size_t"],
    "GetDirectionalDerivative": derivative,
    "GetAdjointDerivative": derivative,
    "EnterConfigurationMode": [],
    "ExitConfigurationMode": [],
    "EnterEventMode": [],
    "EnterStepMode": [],
    "EvaluateDiscreteStates": [],
    "UpdateDiscreteStates": ["bool *"] * 5 + ["double *"],
    "EnterContinuousTimeMode": [],
    "CompletedIntegratorStep": ["bool", "bool *", "bool *"],
    "SetTime": ["double"],
    "SetContinuousStates": ["const double *", "size_t"],
    "GetContinuousStates": ["double *", "size_t"],
    "GetContinuousStateDerivatives": ["double *", "size_t"],
    "GetNominalsOfContinuousStates": ["double *", "size_t"],
    "GetEventIndicators": ["double *", "size_t"],
    "GetNumberOfEventIndicators": ["size_t *"],
    "GetNumberOfContinuousStates": ["size_t *"],
    "ActivateModelPartition": ["unsigned", "double"],
}.items() %}
{{ unsupported(3, name, all) -}}
{% endfor %}
