/* Co-simulation of the sampled model in plant.h: what FMI 2 and FMI 3 have in common.
 *
 * Sample k is taken at the start time plus k sample times, from the inputs that are set at that moment, and
 * its outputs are held until the next. Communication steps may have any length.
 */

#include <float.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* Value references, as in modelDescription.xml. FMI 2 has no arrays, so it has the initial state from END on. */
enum {
    TIME,
    INITIAL_STATE,
    FIRST_INPUT,
    FIRST_OUTPUT = FIRST_INPUT + PLANT_INPUTS,
    END = FIRST_OUTPUT + PLANT_OUTPUTS
};

/* All that a saved FMU state holds. */
typedef struct {
    double start_time, stop_time, time;
    double samples; /* Taken so far. */
    bool initialised, warned;
    bool inputs_are_new; /* Set since the last sample. */
    double initial_state[PLANT_STATES], state[PLANT_STATES];
    double input[PLANT_INPUTS], held_output[PLANT_OUTPUTS];
} Run;

static const char WRONG_TOKEN[] = "This binary was built from another FMU. Build it again from these sources.";
static const char NO_SUCH_VARIABLE[] = "No variable has this value reference.";
static const char NOT_SETTABLE[] = "Only inputs can be set, and before the run the initial state.";
static const char LEFT_RANGE[] = "An input has left the range for which the model is certified.";

static void reset(Run *run)
{
    memset(run, 0, sizeof *run);
    plant_reset(run->initial_state);
    plant_reset(run->state);
    memcpy(run->input, plant_initial_input, sizeof run->input);
    run->stop_time = DBL_MAX;
    run->inputs_are_new = true;
}

static void set_times(Run *run, double start_time, bool has_stop_time, double stop_time)
{
    run->start_time = run->time = start_time;
    run->stop_time = has_stop_time ? stop_time : DBL_MAX;
}

/* Seconds from one time to a later one: 0 if they differ only by the rounding of the importer's clock. */
static double past(double mark, double time)
{
    return fabs(time - mark) <= 1e-4 * PLANT_SAMPLE_TIME + 4 * DBL_EPSILON * fabs(time) ? 0 : time - mark;
}

static double next_sample(const Run *run)
{
    return run->start_time + run->samples * PLANT_SAMPLE_TIME;
}

/* At a sample time the outputs are that sample's, unless they depend on inputs that are yet to be set. */
static const double *current_output(const Run *run, plant_work *work)
{
    if (past(next_sample(run), run->time) != 0 || (PLANT_FEEDTHROUGH && !run->inputs_are_new)) {
        return run->held_output;
    }
    plant_evaluate(work, run->state, run->input);
    return work->output;
}

/* The time, an input or an output; NULL for any other reference. */
static const double *signal_at(const Run *run, const double *output, size_t reference)
{
    if (reference == TIME) return &run->time;
    if (reference < FIRST_INPUT || reference >= END) return NULL;
    return reference < FIRST_OUTPUT ? run->input + (reference - FIRST_INPUT) : output + (reference - FIRST_OUTPUT);
}

/* Each of these two says whether it was allowed. */
static bool set_input(Run *run, size_t reference, double value)
{
    if (reference < FIRST_INPUT || reference >= FIRST_OUTPUT) return false;
    run->input[reference - FIRST_INPUT] = value;
    return run->inputs_are_new = true;
}

static bool set_initial_state(Run *run, size_t index, double value)
{
    if (run->initialised || index >= PLANT_STATES) return false;
    run->initial_state[index] = run->state[index] = value;
    return true;
}

/* One communication step. Returns NULL, or why it cannot be taken. */
static const char *advance(Run *run, plant_work *work, double time, double step)
{
    if (!run->initialised) return "A step must come after initialisation.";
    if (!(step > 0 && fabs(time + step) <= DBL_MAX)) return "A communication step must be positive and finite.";
    if (past(run->stop_time, time + step) > 0) return "The step would end after the stop time.";
    for (; past(next_sample(run), time + step) > 0; run->samples++) {
        plant_evaluate(work, run->state, run->input);
        memcpy(run->held_output, work->output, sizeof run->held_output);
        memcpy(run->state, work->next_state, sizeof run->state);
        run->inputs_are_new = false;
    }
    run->time = time + step;
    return NULL;
}

/* True once in a run, at the most. */
static bool has_left_range(Run *run)
{
    if (!PLANT_LIMITED || run->warned || plant_in_range(run->input)) return false;
    return run->warned = true;
}

/* The standard fixes the parameters of what follows. */
#ifdef __GNUC__
#pragma GCC diagnostic ignored "-Wunused-parameter"
#endif
