/* The types of FMI 2.0, for the binaries that steadyplant builds. An importer brings the standard's headers. */

#include <stddef.h>

#define fmi2Version "2.0"
#define fmi2TypesPlatform "default"

typedef void *fmi2Component, *fmi2ComponentEnvironment, *fmi2FMUstate;
typedef unsigned int fmi2ValueReference;
typedef double fmi2Real;
typedef int fmi2Integer, fmi2Boolean, fmi2StatusKind;
typedef char fmi2Byte;
typedef const char *fmi2String;
typedef enum { fmi2OK, fmi2Warning, fmi2Discard, fmi2Error } fmi2Status;
typedef enum { fmi2ModelExchange, fmi2CoSimulation } fmi2Type;
typedef void (*fmi2CallbackLogger)(fmi2ComponentEnvironment, fmi2String, fmi2Status, fmi2String, fmi2String, ...);
typedef struct {
    fmi2CallbackLogger logger;
    void (*unused[3])(void);
    fmi2ComponentEnvironment componentEnvironment;
} fmi2CallbackFunctions;
