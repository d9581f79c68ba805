/* A Windows program that runs an FMU's library, with no C runtime to build. It reads held inputs
 * from inputs.bin, steps in thirds, and writes two variables after each whole step to outputs.bin,
 * and then the serialised state. VERSION, TOKEN, STEP, FIRST and SECOND come from the command. */
typedef unsigned long long size;
void *LoadLibraryA(const char *), *GetProcAddress(void *, const char *), ExitProcess(unsigned);
void *fopen(const char *, const char *);
size fread(void *, size, size, void *), fwrite(const void *, size, size, void *);
int fclose(void *);

static void *library;
static char bytes[1 << 20];

static void *function(const char *name) {
    void *found = GetProcAddress(library, name);
    if (!found) ExitProcess(2);
    return found;
}

#define CALL(name, ...) if (((int (*)())function(name))(__VA_ARGS__)) ExitProcess(3)
#define CREATE(name, ...) ((void *(*)())function(name))(__VA_ARGS__)
#define NONE (void *)0

void start(void) {
    void *in = fopen("inputs.bin", "rb"), *out = fopen("outputs.bin", "wb"), *state = NONE;
    unsigned inputs[] = {0, 1}, outputs[] = {FIRST, SECOND};
    double values[2], time = 0;
    size length, two = 2;
    library = LoadLibraryA("model.dll");
#if VERSION == 2
    void *fmu = CREATE("fmi2Instantiate", "a", 1, TOKEN, NONE, NONE, 0, 0);
    CALL("fmi2SetupExperiment", fmu, 0, 0.0, 0.0, 0, 0.0);
    CALL("fmi2EnterInitializationMode", fmu);
    CALL("fmi2ExitInitializationMode", fmu);
    while (fread(values, 8, 2, in) == 2) {
        CALL("fmi2SetReal", fmu, inputs, two, values);
        for (int i = 0; i < 3; i++, time += STEP / 3) CALL("fmi2DoStep", fmu, time, STEP / 3, 1);
        CALL("fmi2GetReal", fmu, outputs, two, values);
        fwrite(values, 8, 2, out);
    }
    CALL("fmi2GetFMUstate", fmu, &state);
    CALL("fmi2SerializedFMUstateSize", fmu, state, &length);
    CALL("fmi2SerializeFMUstate", fmu, state, bytes, sizeof bytes);
#else
    void *fmu = CREATE("fmi3InstantiateCoSimulation", "a", TOKEN, NONE, 0, 0, 0, 0, NONE, (size)0, NONE, NONE, NONE);
    CALL("fmi3EnterInitializationMode", fmu, 0, 0.0, 0.0, 0, 0.0);
    CALL("fmi3ExitInitializationMode", fmu);
    while (fread(values, 8, 2, in) == 2) {
        CALL("fmi3SetFloat64", fmu, inputs, two, values, two);
        for (int i = 0; i < 3; i++) CALL("fmi3DoStep", fmu, time, STEP / 3, 1, bytes, bytes, bytes, &time);
        CALL("fmi3GetFloat64", fmu, outputs, two, values, two);
        fwrite(values, 8, 2, out);
    }
    CALL("fmi3GetFMUState", fmu, &state);
    CALL("fmi3SerializedFMUStateSize", fmu, state, &length);
    CALL("fmi3SerializeFMUState", fmu, state, bytes, sizeof bytes);
#endif
    fwrite(bytes, 1, length, out);
    ExitProcess(fclose(out));
}
