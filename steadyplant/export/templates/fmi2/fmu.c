/* FMI 2.0 co-simulation. For a shared library, define FMI2_OVERRIDE_FUNCTION_PREFIX. */

#include "plant.h"

#if !defined FMI2_FUNCTION_PREFIX && !defined FMI2_OVERRIDE_FUNCTION_PREFIX
#define FMI2_FUNCTION_PREFIX PLANT_PREFIX
#endif

#include "fmi2Functions.h"
#include "run.h"

typedef struct {
    Run run;
    plant_work work;
    fmi2ComponentEnvironment environment;
    fmi2CallbackLogger log;
    char name[];
} Instance;

/* In FMI 2 the logger is told of every warning and error, and there is nothing else to log. */
static fmi2Status report(fmi2Component instance, fmi2Status status, const char *message)
{
    const Instance *self = instance;
    const char *category = status == fmi2Warning ? "logStatusWarning" : "logStatusError";
    if (self && self->log) self->log(self->environment, self->name, status, category, message);
    return status;
}

static Run *run_of(fmi2Component instance)
{
    return &((Instance *)instance)->run;
}

const char *fmi2GetTypesPlatform(void) { return fmi2TypesPlatform; }
const char *fmi2GetVersion(void) { return fmi2Version; }

fmi2Status fmi2SetDebugLogging(fmi2Component instance, fmi2Boolean on, size_t count, const fmi2String categories[])
{
    return fmi2OK;
}

fmi2Component fmi2Instantiate(
    fmi2String name, fmi2Type type, fmi2String token, fmi2String resources, const fmi2CallbackFunctions *callbacks,
    fmi2Boolean visible, fmi2Boolean logging)
{
    Instance *self = name && callbacks ? calloc(1, sizeof *self + strlen(name) + 1) : NULL;
    if (!self) return NULL;
    memcpy(self->name, name, strlen(name));
    self->environment = callbacks->componentEnvironment;
    self->log = callbacks->logger;
    if (type != fmi2CoSimulation || !token || strcmp(token, PLANT_TOKEN) != 0) {
        report(self, fmi2Error, type == fmi2CoSimulation ? WRONG_TOKEN : "This FMU is for co-simulation only.");
        free(self);
        return NULL;
    }
    reset(&self->run);
    return self;
}

void fmi2FreeInstance(fmi2Component instance)
{
    free(instance);
}

fmi2Status fmi2Reset(fmi2Component instance)
{
    reset(run_of(instance));
    return fmi2OK;
}

fmi2Status fmi2SetupExperiment(
    fmi2Component instance, fmi2Boolean has_tolerance, fmi2Real tolerance, fmi2Real start_time,
    fmi2Boolean has_stop_time, fmi2Real stop_time)
{
    set_times(run_of(instance), start_time, has_stop_time, stop_time);
    return fmi2OK;
}

fmi2Status fmi2EnterInitializationMode(fmi2Component instance) { return fmi2OK; }

fmi2Status fmi2ExitInitializationMode(fmi2Component instance)
{
    run_of(instance)->initialised = true;
    return fmi2OK;
}

fmi2Status fmi2Terminate(fmi2Component instance) { return fmi2OK; }

#define VARIABLES fmi2Component instance, const fmi2ValueReference references[], size_t count

fmi2Status fmi2GetReal(VARIABLES, fmi2Real values[])
{
    Instance *self = instance;
    const double *output = current_output(&self->run, &self->work);
    for (size_t i = 0; i < count; i++) {
        const size_t reference = references[i];
        const bool is_state = reference >= END && reference - END < PLANT_STATES;
        const double *from =
            is_state ? self->run.initial_state + (reference - END) : signal_at(&self->run, output, reference);
        if (!from) return report(self, fmi2Error, NO_SUCH_VARIABLE);
        values[i] = *from;
    }
    return fmi2OK;
}

fmi2Status fmi2SetReal(VARIABLES, const fmi2Real values[])
{
    Run *run = run_of(instance);
    for (size_t i = 0; i < count; i++) {
        const size_t reference = references[i];
        if (!(reference < END ? set_input(run, reference, values[i])
                              : set_initial_state(run, reference - END, values[i]))) {
            return report(instance, fmi2Error, NOT_SETTABLE);
        }
    }
    return fmi2OK;
}

fmi2Status fmi2DoStep(fmi2Component instance, fmi2Real time, fmi2Real step, fmi2Boolean no_rollback)
{
    Instance *self = instance;
    const char *error = advance(&self->run, &self->work, time, step);
    if (error) return report(self, fmi2Error, error);
    return has_left_range(&self->run) ? report(self, fmi2Warning, LEFT_RANGE) : fmi2OK;
}

fmi2Status fmi2GetFMUstate(fmi2Component instance, fmi2FMUstate *saved)
{
    if (!*saved && !(*saved = malloc(sizeof(Run)))) return report(instance, fmi2Error, "Memory has run out.");
    memcpy(*saved, run_of(instance), sizeof(Run));
    return fmi2OK;
}

fmi2Status fmi2SetFMUstate(fmi2Component instance, fmi2FMUstate saved)
{
    memcpy(run_of(instance), saved, sizeof(Run));
    return fmi2OK;
}

fmi2Status fmi2FreeFMUstate(fmi2Component instance, fmi2FMUstate *saved)
{
    if (saved) {
        free(*saved);
        *saved = NULL;
    }
    return fmi2OK;
}

/* An FMU must define every function of its interface. These are the ones that this FMU has no use for. */

#define UNSUPPORTED { return report(instance, fmi2Error, "This FMU does not support that function."); }

/* All variables are Real, but an importer may ask for none of another type. */
#define NO_VARIABLES { return count ? report(instance, fmi2Error, "All variables are Real.") : fmi2OK; }
#define NO_VARIABLES_OF(Type) \
    fmi2Status fmi2Get##Type(VARIABLES, fmi2##Type values[]) NO_VARIABLES \
    fmi2Status fmi2Set##Type(VARIABLES, const fmi2##Type values[]) NO_VARIABLES

NO_VARIABLES_OF(Integer)
NO_VARIABLES_OF(Boolean)
NO_VARIABLES_OF(String)

fmi2Status fmi2SerializedFMUstateSize(fmi2Component instance, fmi2FMUstate a, size_t *b) UNSUPPORTED
fmi2Status fmi2SerializeFMUstate(fmi2Component instance, fmi2FMUstate a, fmi2Byte b[], size_t c) UNSUPPORTED
fmi2Status fmi2DeSerializeFMUstate(fmi2Component instance, const fmi2Byte a[], size_t b, fmi2FMUstate *c) UNSUPPORTED
fmi2Status fmi2GetDirectionalDerivative(
    VARIABLES, const fmi2ValueReference a[], size_t b, const fmi2Real c[], fmi2Real d[]) UNSUPPORTED
fmi2Status fmi2SetRealInputDerivatives(VARIABLES, const fmi2Integer a[], const fmi2Real b[]) UNSUPPORTED
fmi2Status fmi2GetRealOutputDerivatives(VARIABLES, const fmi2Integer a[], fmi2Real b[]) UNSUPPORTED
fmi2Status fmi2CancelStep(fmi2Component instance) UNSUPPORTED

/* A step is never pending or discarded, so there is no status to give. */
#define NO_STATUS(name, Type) \
    fmi2Status name(fmi2Component instance, const fmi2StatusKind kind, Type *value) { return fmi2Discard; }

NO_STATUS(fmi2GetStatus, fmi2Status)
NO_STATUS(fmi2GetRealStatus, fmi2Real)
NO_STATUS(fmi2GetIntegerStatus, fmi2Integer)
NO_STATUS(fmi2GetBooleanStatus, fmi2Boolean)
NO_STATUS(fmi2GetStringStatus, fmi2String)
