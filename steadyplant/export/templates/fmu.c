/* FMI 3.0 co-simulation around the sampled model in plant.h.
 *
 * Sample k is taken at the start time plus k sample times, from the inputs that are set at that moment, and
 * its outputs are held until the next. Communication steps may have any length.
 */

#include <float.h>
#include <stdlib.h>
#include <string.h>

#include "fmi3Functions.h"
#include "plant.h"

/* Value references, as in modelDescription.xml. */
enum {
    TIME,
    INITIAL_STATE,
    FIRST_INPUT,
    FIRST_OUTPUT = FIRST_INPUT + PLANT_INPUTS,
    END = FIRST_OUTPUT + PLANT_OUTPUTS
};

/* All that a saved FMU state holds. */
typedef struct {
    double start_time, time;
    double samples; /* Taken so far. */
    bool initialised;
    bool inputs_are_new; /* Set since the last sample. */
    double initial_state[PLANT_STATES], state[PLANT_STATES];
    double input[PLANT_INPUTS], held_output[PLANT_OUTPUTS];
} Run;

typedef struct {
    Run run;
    bool warned;
    fmi3InstanceEnvironment environment;
    fmi3LogMessageCallback log;
} Instance;

static fmi3Status report(fmi3Instance instance, fmi3Status status, const char *message)
{
    const Instance *self = instance;
    const char *category = status == fmi3Warning ? "logStatusWarning" : "logStatusError";
    if (self && self->log) self->log(self->environment, status, category, message);
    return status;
}

static Run *run_of(fmi3Instance instance)
{
    return &((Instance *)instance)->run;
}

/* Seconds from the next sample to this time: 0 if they differ only by the rounding of the importer's clock. */
static double past_next_sample(const Run *run, double time)
{
    const double past = time - (run->start_time + run->samples * PLANT_SAMPLE_TIME);
    return fabs(past) <= 1e-4 * PLANT_SAMPLE_TIME + 4 * DBL_EPSILON * fabs(time) ? 0 : past;
}

/* At a sample time the outputs are that sample's, unless they depend on inputs that are yet to be set. */
static void current_output(const Run *run, double *output)
{
    if (past_next_sample(run, run->time) == 0 && (run->inputs_are_new || !PLANT_FEEDTHROUGH)) {
        double state[PLANT_STATES];
        memcpy(state, run->state, sizeof state);
        plant_step(state, run->input, output);
    } else {
        memcpy(output, run->held_output, sizeof run->held_output);
    }
}

/* The standard fixes the parameters of what follows. */
#ifdef __GNUC__
#pragma GCC diagnostic ignored "-Wunused-parameter"
#endif

#include "unsupported.h"

const char *fmi3GetVersion(void)
{
    return fmi3Version;
}

/* Warnings and errors are always logged, and there is nothing else to log. */
fmi3Status fmi3SetDebugLogging(fmi3Instance instance, fmi3Boolean on, size_t count, const fmi3String categories[])
{
    return fmi3OK;
}

fmi3Status fmi3Reset(fmi3Instance instance)
{
    Run *run = run_of(instance);
    memset(run, 0, sizeof *run);
    plant_reset(run->initial_state);
    plant_reset(run->state);
    memcpy(run->input, plant_initial_input, sizeof run->input);
    run->inputs_are_new = true;
    ((Instance *)instance)->warned = false;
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
    if (!token || strcmp(token, PLANT_TOKEN) != 0) {
        report(self, fmi3Error, "This binary was built from another FMU. Build it again from these sources.");
        free(self);
        return NULL;
    }
    fmi3Reset(self);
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
    run_of(instance)->start_time = run_of(instance)->time = start_time;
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
    const Run *run = run_of(instance);
    double output[PLANT_OUTPUTS];
    current_output(run, output);
    for (size_t i = 0; i < count; i++) {
        const fmi3ValueReference reference = references[i];
        const size_t size = reference == INITIAL_STATE ? PLANT_STATES : 1;
        const double *from;
        if (size > room) return report(instance, fmi3Error, "There is too little room for these variables.");
        if (reference == TIME) from = &run->time;
        else if (reference == INITIAL_STATE) from = run->initial_state;
        else if (reference < FIRST_OUTPUT) from = run->input + (reference - FIRST_INPUT);
        else if (reference < END) from = output + (reference - FIRST_OUTPUT);
        else return report(instance, fmi3Error, "No variable has this value reference.");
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
        const fmi3ValueReference reference = references[i];
        const size_t size = reference == INITIAL_STATE ? PLANT_STATES : 1;
        if (size > given) return report(instance, fmi3Error, "There are too few values for these variables.");
        if (reference == INITIAL_STATE && !run->initialised) {
            memcpy(run->initial_state, values, sizeof run->initial_state);
            memcpy(run->state, values, sizeof run->state);
        } else if (reference >= FIRST_INPUT && reference < FIRST_OUTPUT) {
            run->input[reference - FIRST_INPUT] = *values;
            run->inputs_are_new = true;
        } else {
            return report(instance, fmi3Error, "Only inputs can be set, and before the run the initial state.");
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
    Run *run = &self->run;
    *event = *terminate = *early_return = false;
    *reached = run->time;
    if (!(step > 0 && isfinite(time + step))) {
        return report(self, fmi3Error, "A communication step must be positive and finite.");
    }
    for (; past_next_sample(run, time + step) > 0; run->samples++) {
        plant_step(run->state, run->input, run->held_output);
        run->inputs_are_new = false;
    }
    *reached = run->time = time + step;
    if (PLANT_CERTIFIED && !PLANT_ANY_INPUT && !self->warned && !plant_in_range(run->input)) {
        self->warned = true;
        return report(self, fmi3Warning, "An input has left the range for which the model is certified.");
    }
    return fmi3OK;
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
