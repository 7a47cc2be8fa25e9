/* Loading takes little more memory than the weights. A float32 file is the hardest case, since it
 * is as large as they are. */
#include "host/check.h"
#include "host/lc0_sample.h"

#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static double peak_bytes(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return (double)usage.ru_maxrss * 1024;
}

/* In a child process, so that making the file does not count towards this one's peak. */
static void write_network(int descriptor) {
    pid_t child = fork();
    if (child == 0) {
        byte_string file = sample_file((sample_options){
            .policy = CONVOLUTION_POLICY, .encoding = FLOAT32, .filters = 128, .blocks = 20});
        gzip_in_place(&file);
        _exit(write(descriptor, file.data, file.size) != (ssize_t)file.size);
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static void the_file_and_the_weights_are_not_held_together(void **state) {
    (void)state;
    char path[] = "network-XXXXXX";
    int descriptor = mkstemp(path);
    require(descriptor >= 0, "cannot make a file");
    write_network(descriptor);
    close(descriptor);

    double before = peak_bytes();
    wf_model *model;
    wf_error err;
    wf_status status = wf_model_load(path, &model, &err);
    remove(path);
    require_ok(status, &err);
    double ratio = (peak_bytes() - before) / ((double)model->info.parameters * sizeof(float));
    require(ratio < 1.3, "loading took %.2f times the size of the weights", ratio);
    wf_model_destroy(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_file_and_the_weights_are_not_held_together),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
