/* An FMU must define every function of the standard. These are the ones that this FMU has no use for. */

#define UNSUPPORTED { return report(instance, fmi3Error, "This FMU does not support that function."); }

/* All variables are Float64, but an importer may ask for none of another type. */
#define NO_VARIABLES { return count ? report(instance, fmi3Error, "All variables are Float64.") : fmi3OK; }

#define VARIABLES fmi3Instance instance, const fmi3ValueReference references[], size_t count
#define NO_VARIABLES_OF(Type) \
    fmi3Status fmi3Get##Type(VARIABLES, fmi3##Type values[], size_t size) NO_VARIABLES \
    fmi3Status fmi3Set##Type(VARIABLES, const fmi3##Type values[], size_t size) NO_VARIABLES

NO_VARIABLES_OF(Float32)
NO_VARIABLES_OF(Int8)
NO_VARIABLES_OF(UInt8)
NO_VARIABLES_OF(Int16)
NO_VARIABLES_OF(UInt16)
NO_VARIABLES_OF(Int32)
NO_VARIABLES_OF(UInt32)
NO_VARIABLES_OF(Int64)
NO_VARIABLES_OF(UInt64)
NO_VARIABLES_OF(Boolean)
NO_VARIABLES_OF(String)
fmi3Status fmi3GetBinary(VARIABLES, size_t sizes[], fmi3Binary values[], size_t size) NO_VARIABLES
fmi3Status fmi3SetBinary(VARIABLES, const size_t sizes[], const fmi3Binary values[], size_t size) NO_VARIABLES

/* Clocks */
fmi3Status fmi3GetClock(VARIABLES, fmi3Clock values[]) NO_VARIABLES
fmi3Status fmi3SetClock(VARIABLES, const fmi3Clock values[]) NO_VARIABLES
fmi3Status fmi3GetIntervalDecimal(VARIABLES, fmi3Float64 a[], fmi3IntervalQualifier b[]) UNSUPPORTED
fmi3Status fmi3GetIntervalFraction(VARIABLES, fmi3UInt64 a[], fmi3UInt64 b[], fmi3IntervalQualifier c[]) UNSUPPORTED
fmi3Status fmi3SetIntervalDecimal(VARIABLES, const fmi3Float64 a[]) UNSUPPORTED
fmi3Status fmi3SetIntervalFraction(VARIABLES, const fmi3UInt64 a[], const fmi3UInt64 b[]) UNSUPPORTED
fmi3Status fmi3GetShiftDecimal(VARIABLES, fmi3Float64 a[]) UNSUPPORTED
fmi3Status fmi3GetShiftFraction(VARIABLES, fmi3UInt64 a[], fmi3UInt64 b[]) UNSUPPORTED
fmi3Status fmi3SetShiftDecimal(VARIABLES, const fmi3Float64 a[]) UNSUPPORTED
fmi3Status fmi3SetShiftFraction(VARIABLES, const fmi3UInt64 a[], const fmi3UInt64 b[]) UNSUPPORTED
fmi3Status fmi3EvaluateDiscreteStates(fmi3Instance instance) UNSUPPORTED

/* Derivatives and dependencies */
#define DERIVATIVE VARIABLES, const fmi3ValueReference a[], size_t b, const fmi3Float64 c[], size_t d
fmi3Status fmi3GetDirectionalDerivative(DERIVATIVE, fmi3Float64 e[], size_t f) UNSUPPORTED
fmi3Status fmi3GetAdjointDerivative(DERIVATIVE, fmi3Float64 e[], size_t f) UNSUPPORTED
fmi3Status fmi3GetOutputDerivatives(VARIABLES, const fmi3Int32 a[], fmi3Float64 b[], size_t c) UNSUPPORTED
fmi3Status fmi3GetNumberOfVariableDependencies(fmi3Instance instance, fmi3ValueReference a, size_t *b) UNSUPPORTED
fmi3Status fmi3GetVariableDependencies(
    fmi3Instance instance, fmi3ValueReference a, size_t b[], fmi3ValueReference c[], size_t d[],
    fmi3DependencyKind e[], size_t f) UNSUPPORTED

/* Serialised states and structural parameters */
fmi3Status fmi3SerializedFMUStateSize(fmi3Instance instance, fmi3FMUState a, size_t *b) UNSUPPORTED
fmi3Status fmi3SerializeFMUState(fmi3Instance instance, fmi3FMUState a, fmi3Byte b[], size_t c) UNSUPPORTED
fmi3Status fmi3DeserializeFMUState(fmi3Instance instance, const fmi3Byte a[], size_t b, fmi3FMUState *c) UNSUPPORTED
fmi3Status fmi3EnterConfigurationMode(fmi3Instance instance) UNSUPPORTED
fmi3Status fmi3ExitConfigurationMode(fmi3Instance instance) UNSUPPORTED

/* Model exchange */
#define INSTANTIATION \
    fmi3String a, fmi3String b, fmi3String c, fmi3Boolean d, fmi3Boolean e, fmi3InstanceEnvironment f, \
    fmi3LogMessageCallback g
fmi3Instance fmi3InstantiateModelExchange(INSTANTIATION) { return NULL; }
fmi3Status fmi3EnterContinuousTimeMode(fmi3Instance instance) UNSUPPORTED
fmi3Status fmi3CompletedIntegratorStep(fmi3Instance instance, fmi3Boolean a, fmi3Boolean *b, fmi3Boolean *c) UNSUPPORTED
fmi3Status fmi3SetTime(fmi3Instance instance, fmi3Float64 a) UNSUPPORTED
fmi3Status fmi3SetContinuousStates(fmi3Instance instance, const fmi3Float64 a[], size_t b) UNSUPPORTED
fmi3Status fmi3GetContinuousStates(fmi3Instance instance, fmi3Float64 a[], size_t b) UNSUPPORTED
fmi3Status fmi3GetContinuousStateDerivatives(fmi3Instance instance, fmi3Float64 a[], size_t b) UNSUPPORTED
fmi3Status fmi3GetNominalsOfContinuousStates(fmi3Instance instance, fmi3Float64 a[], size_t b) UNSUPPORTED
fmi3Status fmi3GetNumberOfContinuousStates(fmi3Instance instance, size_t *a) UNSUPPORTED
fmi3Status fmi3GetEventIndicators(fmi3Instance instance, fmi3Float64 a[], size_t b) UNSUPPORTED
fmi3Status fmi3GetNumberOfEventIndicators(fmi3Instance instance, size_t *a) UNSUPPORTED

/* Scheduled execution */
fmi3Instance fmi3InstantiateScheduledExecution(
    INSTANTIATION, fmi3ClockUpdateCallback h, fmi3LockPreemptionCallback i, fmi3UnlockPreemptionCallback j)
{
    return NULL;
}
fmi3Status fmi3ActivateModelPartition(fmi3Instance instance, fmi3ValueReference a, fmi3Float64 b) UNSUPPORTED
