/* FMI 3.0 co-simulation. For a shared library, define FMI3_OVERRIDE_FUNCTION_PREFIX. */

#include "plant.h"

#ifndef FMI3_FUNCTION_PREFIX
#define FMI3_FUNCTION_PREFIX PLANT_PREFIX
#endif

#include "fmi3Functions.h"
#include "run.h"

enum { WARNINGS, ERRORS };
static const char *const CATEGORIES[] = {"logStatusWarning", "logStatusError"};

typedef struct {
    Run run;
    plant_work work;
    bool logged[2]; /* For each category. */
    fmi3InstanceEnvironment environment;
    fmi3LogMessageCallback log;
} Instance;

static fmi3Status report(fmi3Instance instance, fmi3Status status, const char *message)
{
    const Instance *self = instance;
    const int category = status == fmi3Warning ? WARNINGS : ERRORS;
    if (self && self->log && self->logged[category]) {
        self->log(self->environment, status, CATEGORIES[category], message);
    }
    return status;
}

static Run *run_of(fmi3Instance instance)
{
    return &((Instance *)instance)->run;
}

#include "unsupported.h"

const char *fmi3GetVersion(void)
{
    return fmi3Version;
}

fmi3Status fmi3SetDebugLogging(fmi3Instance instance, fmi3Boolean on, size_t count, const fmi3String categories[])
{
    Instance *self = instance;
    if (!count) self->logged[WARNINGS] = self->logged[ERRORS] = on;
    for (size_t i = 0; i < count; i++) {
        if (strcmp(categories[i], CATEGORIES[WARNINGS]) == 0) self->logged[WARNINGS] = on;
        else if (strcmp(categories[i], CATEGORIES[ERRORS]) == 0) self->logged[ERRORS] = on;
        else return report(self, fmi3Error, "The FMU has no such log category.");
    }
    return fmi3OK;
}

fmi3Status fmi3Reset(fmi3Instance instance)
{
    reset(run_of(instance));
    return fmi3OK;
}

fmi3Instance fmi3InstantiateCoSimulation(
    fmi3String name, fmi3String token, fmi3String resources, fmi3Boolean visible, fmi3Boolean logging,
    fmi3Boolean event_mode, fmi3Boolean early_return, const fmi3ValueReference intermediates[], size_t count,
    fmi3InstanceEnvironment environment, fmi3LogMessageCallback log, fmi3IntermediateUpdateCallback update)
{
    Instance *self = calloc(1, sizeof *self);
    if (!self) return NULL;
    self->environment = environment;
    self->log = log;
    self->logged[WARNINGS] = self->logged[ERRORS] = logging;
    if (!token || strcmp(token, PLANT_TOKEN) != 0) {
        report(self, fmi3Error, WRONG_TOKEN);
        free(self);
        return NULL;
    }
    reset(&self->run);
    return self;
}

void fmi3FreeInstance(fmi3Instance instance)
{
    free(instance);
}

fmi3Status fmi3EnterInitializationMode(
    fmi3Instance instance, fmi3Boolean has_tolerance, fmi3Float64 tolerance, fmi3Float64 start_time,
    fmi3Boolean has_stop_time, fmi3Float64 stop_time)
{
    set_times(run_of(instance), start_time, has_stop_time, stop_time);
    return fmi3OK;
}

fmi3Status fmi3ExitInitializationMode(fmi3Instance instance)
{
    run_of(instance)->initialised = true;
    return fmi3OK;
}

fmi3Status fmi3Terminate(fmi3Instance instance) { return fmi3OK; }

/* The model has no events of its own. Event mode lets an importer set inputs and read their direct effect. */
fmi3Status fmi3EnterEventMode(fmi3Instance instance) { return fmi3OK; }
fmi3Status fmi3EnterStepMode(fmi3Instance instance) { return fmi3OK; }

fmi3Status fmi3UpdateDiscreteStates(
    fmi3Instance instance, fmi3Boolean *again, fmi3Boolean *terminate, fmi3Boolean *nominals_changed,
    fmi3Boolean *values_changed, fmi3Boolean *has_next_event, fmi3Float64 *next_event)
{
    *again = *terminate = *nominals_changed = *values_changed = *has_next_event = false;
    *next_event = 0;
    return fmi3OK;
}

fmi3Status fmi3GetFloat64(
    fmi3Instance instance, const fmi3ValueReference references[], size_t count, fmi3Float64 values[], size_t room)
{
    Instance *self = instance;
    const double *output = current_output(&self->run, &self->work);
    for (size_t i = 0; i < count; i++) {
        const bool is_state = references[i] == INITIAL_STATE;
        const size_t size = is_state ? PLANT_STATES : 1;
        const double *from = is_state ? self->run.initial_state : signal_at(&self->run, output, references[i]);
        if (!from) return report(self, fmi3Error, NO_SUCH_VARIABLE);
        if (size > room) return report(self, fmi3Error, "There is too little room for these variables.");
        memcpy(values, from, size * sizeof *values);
        values += size;
        room -= size;
    }
    return fmi3OK;
}

fmi3Status fmi3SetFloat64(
    fmi3Instance instance, const fmi3ValueReference references[], size_t count, const fmi3Float64 values[],
    size_t given)
{
    Run *run = run_of(instance);
    for (size_t i = 0; i < count; i++) {
        const bool is_state = references[i] == INITIAL_STATE;
        const size_t size = is_state ? PLANT_STATES : 1;
        if (size > given) return report(instance, fmi3Error, "There are too few values for these variables.");
        for (size_t j = 0; j < size; j++) {
            if (!(is_state ? set_initial_state(run, j, values[j]) : set_input(run, references[i], values[j]))) {
                return report(instance, fmi3Error, NOT_SETTABLE);
            }
        }
        values += size;
        given -= size;
    }
    return fmi3OK;
}

fmi3Status fmi3DoStep(
    fmi3Instance instance, fmi3Float64 time, fmi3Float64 step, fmi3Boolean no_rollback, fmi3Boolean *event,
    fmi3Boolean *terminate, fmi3Boolean *early_return, fmi3Float64 *reached)
{
    Instance *self = instance;
    const char *error = advance(&self->run, &self->work, time, step);
    *event = *terminate = *early_return = false;
    *reached = self->run.time;
    if (error) return report(self, fmi3Error, error);
    return has_left_range(&self->run) ? report(self, fmi3Warning, LEFT_RANGE) : fmi3OK;
}

fmi3Status fmi3GetFMUState(fmi3Instance instance, fmi3FMUState *saved)
{
    if (!*saved && !(*saved = malloc(sizeof(Run)))) return report(instance, fmi3Error, "Memory has run out.");
    memcpy(*saved, run_of(instance), sizeof(Run));
    return fmi3OK;
}

fmi3Status fmi3SetFMUState(fmi3Instance instance, fmi3FMUState saved)
{
    memcpy(run_of(instance), saved, sizeof(Run));
    return fmi3OK;
}

fmi3Status fmi3FreeFMUState(fmi3Instance instance, fmi3FMUState *saved)
{
    if (saved) {
        free(*saved);
        *saved = NULL;
    }
    return fmi3OK;
}
