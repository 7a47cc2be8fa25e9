/* Which matrix instructions follow from what a driver says of its device. */
#include "opencl/units.h"
#include "host/check.h"

static void devices_are_recognised(void **state) {
    (void)state;
    static const struct {
        wf_cl_traits traits;
        uint32_t matrix;
    } devices[] = {
        {{"gfx1100", .wave = 32}, WF_MATRIX_RDNA3},
        {{"gfx1103", .wave = 32}, WF_MATRIX_RDNA3},
        {{"gfx1151", .wave = 32}, WF_MATRIX_RDNA3},
        {{"gfx1201", .wave = 32}, WF_MATRIX_RDNA4},
        {{"gfx1100", .wave = 64}, WF_MATRIX_OFF},
        {{"gfx1030", .wave = 32}, WF_MATRIX_OFF},
        {{"gfx1250", .wave = 32}, WF_MATRIX_OFF},
        {{"gfx90a:sramecc+:xnack-", .wave = 64}, WF_MATRIX_OFF},
        {{"AMD Radeon RX 7900 XTX (radeonsi, gfx1100)"}, WF_MATRIX_OFF},
        {{"Arc A", .has_extensions = true, .features = 3, .sub_groups = {8, 16, 32}},
         WF_MATRIX_XMX8},
        {{"Arc B", .has_extensions = true, .features = 3, .sub_groups = {16, 32}}, WF_MATRIX_XMX16},
        {{"unsorted", .has_extensions = true, .sub_groups = {32, 16, 8}}, WF_MATRIX_XMX8},
        {{"no DPAS", .has_extensions = true, .features = 1, .sub_groups = {8, 16}}, WF_MATRIX_OFF},
        {{"CPU", .has_extensions = true, .sub_groups = {4, 8, 16}}, WF_MATRIX_OFF},
        {{"no sizes", .has_extensions = true}, WF_MATRIX_OFF},
        {{"Iris Xe", .sub_groups = {8, 16, 32}}, WF_MATRIX_OFF}};
    for (size_t i = 0; i < WF_COUNT(devices); i++) {
        uint32_t matrix = wf_cl_matrix_of(&devices[i].traits);
        require(matrix == devices[i].matrix, "%s has %s", devices[i].traits.name,
                wf_matrix_name(matrix));
    }
}

static void only_nvidia_has_levels(void **state) {
    (void)state;
    for (uint32_t best = WF_MATRIX_OFF; best <= WF_MATRIX_LAST; best++)
        for (uint32_t wanted = WF_MATRIX_OFF; wanted <= WF_MATRIX_LAST; wanted++)
            assert_int_equal(wf_matrix_includes(best, wanted),
                             wanted == best || wanted == WF_MATRIX_OFF ||
                                 (wanted < best && best <= WF_MATRIX_SM90));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(devices_are_recognised),
                                       cmocka_unit_test(only_nvidia_has_levels)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
