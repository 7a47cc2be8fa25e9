/* Tuning files. What is read must come back the same after it has been written. */
#include "base/text.h"
#include "fuzz/parser.h"
#include "runtime/tune/file.h"

static void check_settings(const wf_tuning *tuning) {
    wf_settings settings, again;
    wf_error err;
    wf_status status = wf_tuning_match(tuning, tuning, &settings, &err);
    if (status != WF_OK) {
        insist_on_cause(status, &err);
        return;
    }
    for (uint32_t knob = 0; knob < WF_MAX_KNOBS; knob++)
        insist(settings.at[knob] < wf_max(wf_knob_values(knob), 1));
    char text[WF_SETTINGS_BYTES];
    wf_settings_format(&settings, text);
    insist(wf_settings_parse(text, &again, NULL) == WF_OK);
    insist(memcmp(&settings, &again, sizeof again) == 0);
}

static void parse(const uint8_t *data, size_t size) {
    wf_tuning tuning, again;
    wf_error err;
    wf_status status = wf_tuning_parse((const char *)data, size, &tuning, &err);
    if (status != WF_OK) {
        insist_on_cause(status, &err);
        return;
    }
    check_settings(&tuning);
    wf_text file = {0};
    wf_tuning_format(&tuning, &file);
    insist(wf_tuning_parse(file.chars, file.length, &again, NULL) == WF_OK);
    for (size_t i = 0; i < WF_TUNING_LINES; i++)
        insist(strcmp(tuning.lines[i], again.lines[i]) == 0);
    free(file.chars);
}

static void write_seeds(void) {
    wf_tuning tuning = {
        {"Some Card", "input 112x8x8", "precision=fp16", "129 to 256", "CUDA 13.0"}};
    for (uint32_t seed = 0; seed < 6; seed++) {
        wf_settings settings = {{0}};
        for (uint32_t knob = 0; wf_knob_values(knob); knob++)
            settings.at[knob] = (uint8_t)(seed % wf_knob_values(knob));
        wf_settings_format(&settings, tuning.lines[WF_TUNING_SETTINGS]);
        wf_text file = {0};
        wf_tuning_format(&tuning, &file);
        save_seed(file.chars, file.length);
        free(file.chars);
    }
}

const parser tuning_parser = {"tuning", parse, write_seeds, mutate_text};
