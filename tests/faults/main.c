/* Fails each allocation, each new thread and each driver call in turn.
 *
 *   test_injection all|sites|sample GROUP [SCENARIO]
 *   test_injection all|sites|sample files FILE...
 *
 * GROUP is host, reference, opencl or cuda, which are on null drivers, pocl, which is the
 * machine's own OpenCL, or limits, for odd devices without faults. */
#include "faults/scenarios.h"
#include "host/check.h"

#include <stdio.h>
#include <winofuse/opencl.h>

static thoroughness how;
static const char *only;
static uint32_t walked, failures;

static void visit(const scenario *s) {
    if (only && strcmp(only, s->name) != 0)
        return;
    walked++;
    failures += walk(s, how);
}

static bool loader_takes_layers(void) {
    cl_uint count;
    current = (trial){.armed = true};
    clGetPlatformIDs(0, NULL, &count);
    current.armed = false;
    return current.calls[FAULT_DRIVER];
}

static bool visit_devices(const char *api) {
    setenv("OPENCL_LAYERS", ENTRY_LIBRARY, 1);
    if (strcmp(api, "pocl") != 0)
        setenv("OCL_ICD_VENDORS", ENTRY_LIBRARY, 1);
    if (!loader_takes_layers())
        return false;
    if (strcmp(api, "limits") != 0)
        return visit_device_scenarios(visit, api);
    failures += check_limits();
    return ++walked;
}

int main(int argc, char **argv) {
    static const char *const hows[] = {"all", "sites", "sample"};
    while (argc > 2 && how < WF_COUNT(hows) && strcmp(argv[1], hows[how]) != 0)
        how++;
    if (argc < 3 || how == WF_COUNT(hows)) {
        fprintf(stderr, "usage: test_injection all|sites|sample GROUP [SCENARIO]\n");
        return 2;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (strcmp(argv[2], "files") == 0) {
        for (int i = 3; i < argc; i++)
            visit_file_scenario(visit, argv[i]);
    } else {
        only = argv[3];
        if (strcmp(argv[2], "host") == 0) {
            visit_host_scenarios(visit);
        } else if (!visit_devices(argv[2])) {
            printf("skipped: no %s device, or an OpenCL loader without layers\n", argv[2]);
            return EXIT_SKIPPED;
        }
    }
    print_totals();
    return failures || !walked;
}
