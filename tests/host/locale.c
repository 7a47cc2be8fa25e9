/* An application may set a locale with a decimal comma. Networks and kernels must not change. */
#include "host/check.h"
#include "host/go_sample.h"
#include "host/lc0_sample.h"
#include "support/caps.h"

#include <locale.h>
#include <stdio.h>

#define COMMA_LOCALE "de_DE.ISO8859-1"

/* The plans, which hold each kernel's defines: all that a network adds to the kernels' source. */
static char *plans_of(const wf_model *model) {
    wf_caps caps = imagined_caps(WF_MATRIX_SM90, 0, H100_UNITS, H100_LOCAL_BYTES, 1024);
    wf_net_params params = {.max_batch = 4, .slots = 1};
    wf_schedule schedule;
    wf_error err;
    require_ok(wf_schedule_make(&model->graph, &caps, &params, &(wf_overrides){0}, &schedule, &err),
               &err);
    wf_text text = {0};
    for (uint32_t i = 0; i < schedule.kernels.count; i++)
        wf_text_printf(&text, "%s %s\n", schedule.kernels.at[i].name,
                       schedule.kernels.at[i].defines);
    wf_schedule_clear(&schedule);
    return text.chars;
}

static void check_in_both_locales(wf_text file) {
    wf_model *models[2];
    char *plans[2];
    for (int comma = 1; comma >= 0; comma--) {
        setlocale(LC_ALL, comma ? COMMA_LOCALE : "C");
        assert_string_equal(localeconv()->decimal_point, comma ? "," : ".");
        wf_error err;
        require_ok(wf_model_load_memory(file.chars, file.length, &models[comma], &err), &err);
        plans[comma] = plans_of(models[comma]);
    }
    assert_string_equal(plans[0], plans[1]);
    check_same_model(models[1], models[0], 0);
    wf_model_destroy(models[0]);
    free(plans[0]);
    free(plans[1]);
    free(file.chars);
}

static void every_network_is_the_same(void **state) {
    (void)state;
    check_in_both_locales(leela_file((leela_options){.board = 5, .channels = 3, .blocks = 1}));
    check_in_both_locales(katago_file((katago_options){"o(g)", .version = 17, .tip = RMS_TIP}));
    check_in_both_locales(
        as_text(sample_file((sample_options){.policy = ATTENTION_POLICY, .encoders = 1})));
}

int main(void) {
    if (!setlocale(LC_ALL, COMMA_LOCALE) || !setlocale(LC_ALL, "C"))
        return missing("locale " COMMA_LOCALE "; on Debian, install the package locales", true);
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_network_is_the_same)};
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
