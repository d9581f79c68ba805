/* What both versions of FMI share: the variables, the clock, saved states and the log. */
#include <stdlib.h>

#include "model.c"

#define TOKEN "{{ token }}"
#define STEP {{ step }} /* of the model, in the unit of the importer's time */

typedef fmi{{ version }}Status status;
#define SUCCESS fmi{{ version }}OK
#define WARNING fmi{{ version }}Warning
#define FAILURE fmi{{ version }}Error

/* A value reference indexes `values`. */
enum {
{% for group, first in firsts.items() %}
    first_{{ group }} = {{ first }},
{% endfor %}
    value_count
};

/* Of the inputs, and then of the parameters. */
static const double starts[] = {{ settable | map(attribute="start") | list | values }};
static const struct {
    double low, high;
    const char *message;
} ranges[] = {
{% for each in settable %}
{% if each.limits %}
    { {{ each.limits | join(", ") }}, {{ each.complaint | replace("#", "##") | literal }} },
{% else %}
    { -HUGE_VAL, HUGE_VAL, NULL },
{% endif %}
{% endfor %}
    { 0, 0, NULL }
};

enum { starting, stepping, ended };

/* Every field has eight bytes, so a serialised state is the same on all platforms. */
typedef struct {
    romcert_model model;
    double values[value_count], start_time;
    double passed, mean[ROMCERT_INPUTS + 1]; /* the share of the open step, and its inputs so far */
    long long mode, warned;
} snapshot;

typedef struct {
    logger log;
    void *environment;
    const char *name;
    int warnings, errors; /* whether each is logged */
} journal;

typedef struct {
    snapshot now;
    journal journal;
    char name[];
} instance;

static void write_log(const journal *j, status level, const char *category, const char *message);

static status report(const journal *j, status level, const char *message) {
    if (j->log && (level == WARNING ? j->warnings : j->errors))
        write_log(j, level, level == WARNING ? "logStatusWarning" : "logStatusError", message);
    return level;
}

static status fail(instance *c, const char *message) {
    return c ? report(&c->journal, FAILURE, message) : FAILURE;
}

static status set_logging(instance *c, int on, size_t count, const char *const *categories) {
    int warnings = !count, errors = !count;
    for (size_t i = 0; i < count; i++) {
        if (!strcmp(categories[i], "logStatusWarning")) warnings = 1;
        else if (!strcmp(categories[i], "logStatusError")) errors = 1;
        else return fail(c, "There is no such log category.");
    }
    if (warnings) c->journal.warnings = on;
    if (errors) c->journal.errors = on;
    return SUCCESS;
}

/* The message about the first of these variables that is outside its range, if any is. */
static const char *outside(const snapshot *s, int first, int end) {
    for (int i = first; i < end; i++)
        if (s->values[i] < ranges[i].low || s->values[i] > ranges[i].high) return ranges[i].message;
    return NULL;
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

static status reset(instance *c) {
    memset(&c->now, 0, sizeof c->now);
    memcpy(c->now.values, starts, sizeof(double) * first_output);
    romcert_init(&c->now.model, c->now.values + first_parameter);
    publish(&c->now);
    return SUCCESS;
}

static instance *refuse(journal j, const char *reason) {
    report(&j, FAILURE, reason);
    return NULL;
}

static instance *create(journal j, const char *token) {
    if (!token || strcmp(token, TOKEN)) return refuse(j, "This binary belongs to another model description.");
    size_t length = j.name ? strlen(j.name) : 0;
    instance *c = calloc(1, sizeof *c + length + 1);
    if (!c) return refuse(j, "Out of memory.");
    if (length) memcpy(c->name, j.name, length);
    c->journal = j;
    c->journal.name = c->name;
    reset(c);
    return c;
}

static status start_at(instance *c, double time) {
    if (c->now.mode != starting) return fail(c, "The run has begun. Reset the FMU first.");
    c->now.start_time = c->now.values[first_time] = time;
    return SUCCESS;
}

static status begin(instance *c) {
    snapshot *s = &c->now;
    if (s->mode != starting) return fail(c, "The run has begun. Reset the FMU first.");
    if (romcert_init(&s->model, s->values + first_parameter)) return fail(c, outside(s, first_parameter, first_output));
    s->mode = stepping;
    publish(s);
    return SUCCESS;
}

static status end(instance *c) {
    c->now.mode = ended;
    return SUCCESS;
}

static status get(instance *c, const unsigned *references, size_t count, double *values) {
    for (size_t i = 0; i < count; i++) {
        if (references[i] >= value_count) return fail(c, "There is no such variable.");
        values[i] = c->now.values[references[i]];
    }
    return SUCCESS;
}

static status set(instance *c, const unsigned *references, size_t count, const double *values) {
    unsigned settable = c->now.mode == starting ? first_output : first_parameter;
    for (size_t i = 0; i < count; i++) {
        if (references[i] >= settable) return fail(c, "Only inputs can be set and, before the start, parameters.");
        if (!isfinite(values[i])) return fail(c, "An input or parameter must be a finite number.");
    }
    for (size_t i = 0; i < count; i++) c->now.values[references[i]] = values[i];
    return SUCCESS;
}

/* How far, in steps, an importer's clock may be off: by a millionth of a step, by the drift of
 * adding up ten million step sizes, and by the last bits of a late start. */
static double slack(const snapshot *s, double time) {
    return 1e-6 + (1e-9 * fabs(time - s->start_time) + 1e-15 * fabs(time)) / STEP;
}

/* Hold the inputs up to this share of the open step. An input that stays is its own mean exactly. */
static void hold(snapshot *s, double share) {
    if (share <= s->passed) return;
    for (int i = 0; i < ROMCERT_INPUTS; i++) {
        double input = s->values[first_input + i];
        s->mean[i] = input + (s->mean[i] - input) * (s->passed / share);
    }
    s->passed = share;
}

/* The model steps at each multiple of STEP, with the mean of the inputs since the one before. */
static status advance(instance *c, double time, double size) {
    snapshot *s = &c->now;
    if (s->mode != stepping) return fail(c, "The FMU is not initialised, or its run has ended.");
    if (!(size >= 0 && isfinite(size))) return fail(c, "The communication step is negative, or no number.");
    /* A coarse clock is followed. A step that is repeated or skipped is a fault. */
    if (!(fabs(time - s->values[first_time]) <= size / 2 + slack(s, time) * STEP))
        return fail(c, "A step must begin where the last one ended. To go back, restore a saved state.");
    double goal = (time + size - s->start_time) / STEP;
    if (fabs(goal - round(goal)) <= slack(s, time + size)) goal = round(goal);
    while (goal >= (double)s->model.step + 1) {
        hold(s, 1);
        s->passed = 0;
        if (romcert_step(&s->model, s->mean)) {
            end(c);
            return fail(c, "The prediction diverged.");
        }
    }
    hold(s, goal - (double)s->model.step);
    s->values[first_time] = time + size;
    publish(s);
    const char *warning = s->warned ? NULL : outside(s, first_input, first_parameter);
    if (!warning) return SUCCESS;
    s->warned = 1;
    return report(&c->journal, WARNING, warning);
}

static status save(instance *c, const void *source, void **state) {
    if (!*state && !(*state = malloc(sizeof(snapshot)))) return fail(c, "Out of memory.");
    memcpy(*state, source, sizeof(snapshot));
    return SUCCESS;
}

static status restore(instance *c, const void *state) {
    if (!state) return fail(c, "There is no saved state.");
    memcpy(&c->now, state, sizeof c->now);
    return SUCCESS;
}

static status forget(void **state) {
    if (state) free(*state), *state = NULL;
    return SUCCESS;
}

/* A serialised state ends with an FNV-1a hash of the token and itself. */
typedef unsigned long long hash;
static const size_t serialised_size = sizeof(snapshot) + sizeof(hash);

static hash hashed(hash so_far, const void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) so_far = (so_far ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3u;
    return so_far;
}

static hash seal(const void *state) {
    return hashed(hashed(0xcbf29ce484222325u, TOKEN, sizeof TOKEN), state, sizeof(snapshot));
}

static status serialise(instance *c, const void *state, void *bytes, size_t size) {
    if (!state || size < serialised_size) return fail(c, "There is no saved state, or too little room for it.");
    hash sum = seal(state);
    memcpy(bytes, state, sizeof(snapshot));
    memcpy((char *)bytes + sizeof(snapshot), &sum, sizeof sum);
    return SUCCESS;
}

static status deserialise(instance *c, const void *bytes, size_t size, void **state) {
    hash sum = 0;
    if (size == serialised_size) memcpy(&sum, (const char *)bytes + sizeof(snapshot), sizeof sum);
    if (size != serialised_size || sum != seal(bytes)) return fail(c, "This state is damaged, or of another FMU.");
    *state = NULL; /* importers need not set it first */
    return save(c, bytes, state);
}
