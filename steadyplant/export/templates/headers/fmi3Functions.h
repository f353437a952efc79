/* The types of FMI 3.0, for the binaries that steadyplant builds. An importer brings the standard's headers. */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define fmi3Version "3.0"

typedef void *fmi3Instance, *fmi3InstanceEnvironment, *fmi3FMUState;
typedef float fmi3Float32;
typedef double fmi3Float64;
typedef int8_t fmi3Int8;
typedef int16_t fmi3Int16;
typedef int32_t fmi3Int32;
typedef int64_t fmi3Int64;
typedef uint8_t fmi3UInt8, fmi3Byte;
typedef uint16_t fmi3UInt16;
typedef uint32_t fmi3UInt32, fmi3ValueReference;
typedef uint64_t fmi3UInt64;
typedef bool fmi3Boolean, fmi3Clock;
typedef const char *fmi3String;
typedef const fmi3Byte *fmi3Binary;
typedef enum { fmi3OK, fmi3Warning, fmi3Discard, fmi3Error } fmi3Status;
typedef void (*fmi3LogMessageCallback)(fmi3InstanceEnvironment, fmi3Status, fmi3String, fmi3String);

/* The FMU never reads or calls these. */
typedef int fmi3IntervalQualifier, fmi3DependencyKind;
typedef void (*fmi3IntermediateUpdateCallback)(void), (*fmi3ClockUpdateCallback)(void);
typedef void (*fmi3LockPreemptionCallback)(void), (*fmi3UnlockPreemptionCallback)(void);
