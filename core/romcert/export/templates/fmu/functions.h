/* Stands in for the standard's header, as an importer's would, when romcert builds the binaries.
 * A shared library's functions have no prefix. */
#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef _WIN32
#undef isfinite /* MinGW's calls into its own C runtime */
#define isfinite __builtin_isfinite
#define FMI{{ version }}_Export __declspec(dllexport)
#else
#define FMI{{ version }}_Export __attribute__((visibility("default")))
#endif

typedef enum { fmi{{ version }}OK, fmi{{ version }}Warning, fmi{{ version }}Discard, fmi{{ version }}Error } fmi{{ version }}Status;
{% if version == 2 %}
typedef enum { fmi2CoSimulation = 1 } fmi2Type;
typedef enum { fmi2LastSuccessfulTime = 2, fmi2Terminated } fmi2StatusKind;
typedef void (*fmi2CallbackLogger)(void *, const char *, fmi2Status, const char *, const char *, ...);
typedef struct {
    fmi2CallbackLogger logger;
    void (*unused[3])(void);
    void *componentEnvironment;
} fmi2CallbackFunctions;
{% else %}
typedef void (*fmi3LogMessageCallback)(void *, fmi3Status, const char *, const char *);
/* These are never used. */
typedef int fmi3DependencyKind, fmi3IntervalQualifier;
typedef void (*fmi3IntermediateUpdateCallback)(void), (*fmi3ClockUpdateCallback)(void);
typedef void (*fmi3LockPreemptionCallback)(void), (*fmi3UnlockPreemptionCallback)(void);
{% endif %}
