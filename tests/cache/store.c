/* Whatever happens to the cache costs a recompile at most. Each new device stands for a new run. */
#include "cache/fake.h"
#include "cache/folder.h"
#include "runtime/compile/cache.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOBODY 65534

typedef enum outcome {
    WRONG,
    COMPILED, /* and the driver saw no binary */
    LOADED,
    REFUSED_THEN_COMPILED
} outcome;

static outcome run_in(const char *folder, uint32_t number) {
    wf_device *device = open_fake();
    wf_kernel_spec spec = numbered_spec(number);
    wf_kernel *kernel;
    fake.compiles = fake.loads = 0;
    bool right = wf_device_kernel(device, &spec, folder, &kernel, NULL) == WF_OK &&
                 is_kernel(kernel, number);
    wf_device_destroy(device);
    return !right ? WRONG : !fake.compiles ? LOADED : fake.loads ? REFUSED_THEN_COMPILED : COMPILED;
}

#define assert_run(number, expected) assert_int_equal(run_in(CACHE, number), expected)
#define assert_compiled_once(number)                                                               \
    do {                                                                                           \
        assert_run(number, COMPILED);                                                              \
        assert_run(number, LOADED);                                                                \
    } while (0)

static void make_file(const char *path, off_t bytes) {
    int file = open(path, O_WRONLY | O_CREAT, 0600);
    assert_int_equal(ftruncate(file, bytes), 0);
    close(file);
}

static void set_age(const char *path, time_t days) {
    const struct timespec then = {.tv_sec = time(NULL) - days * 24 * 3600};
    assert_int_equal(utimensat(AT_FDCWD, path, (struct timespec[]){then, then}, 0), 0);
}

static void assert_succeeds(pid_t child) {
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static void missing_folders_are_made_private(void **state) {
    (void)state;
    assert_int_equal(run_in("a/b/c/", 1), COMPILED);
    assert_int_equal(run_in("a/b/c", 1), LOADED);
    struct stat about;
    assert_int_equal(stat("a/b/c", &about), 0);
    assert_int_equal(about.st_mode & 0777, 0700);
    assert_int_equal(count_files("a/b/c/*"), 1);
}

static void nothing_is_kept_unless_asked_for_and_worth_it(void **state) {
    (void)state;
    assert_int_equal(run_in(NULL, 1), COMPILED);
    fake.gives_no_binaries = true;
    assert_run(1, COMPILED);
    reset_fake();
    fake.compiler.worth_caching = false;
    assert_run(1, COMPILED);
    assert_int_equal(count_files("*"), 0);
}

static void the_key_covers_source_device_driver_and_compiler(void **state) {
    (void)state;
    assert_compiled_once(1);
    assert_compiled_once(2);
    char *const parts[] = {fake.desc.name, fake.desc.driver, fake.compiler.identity};
    for (size_t i = 0; i < WF_COUNT(parts); i++) {
        parts[i][0]++;
        assert_compiled_once(1);
        parts[i][0]--;
    }
    assert_run(1, LOADED);
}

static void a_stale_entry_under_the_right_name_is_a_miss(void **state) {
    (void)state;
    char stale[128];
    assert_compiled_once(1);
    snprintf(stale, sizeof stale, "%s", entry(0));
    assert_int_equal(rename(stale, "stale"), 0);
    fake.desc.driver[0]++;
    assert_compiled_once(1);
    assert_int_equal(rename("stale", entry(0)), 0);
    assert_compiled_once(1);
}

static void damage_never_reaches_the_driver(void **state) {
    (void)state;
    assert_compiled_once(1);
    size_t bytes = file_bytes(entry(0));
    /* Steps grow from the end, where the binary and the checksum are, to the start of the key. */
    for (size_t back = 1; back <= bytes; back += back < 32 ? 1 : (bytes - back) / 4 + 1) {
        flip_bit(entry(0), bytes - back);
        assert_compiled_once(1);
        make_file(entry(0), (off_t)(bytes - back));
        assert_compiled_once(1);
    }
    make_file(entry(0), (off_t)bytes + 1);
    assert_compiled_once(1);
    make_file(entry(0), (off_t)1 << 33);
    assert_compiled_once(1);
    assert_int_equal(count_files(CACHE "/*"), 1);
}

static void an_entry_that_is_no_plain_file_is_a_miss(void **state) {
    (void)state;
    assert_compiled_once(1);
    const char *path = entry(0);
    assert_int_equal(unlink(path) || mkfifo(path, 0600), 0);
    assert_compiled_once(1);
    assert_int_equal(unlink(path) || mkdir(path, 0700), 0);
    assert_run(1, COMPILED);
    assert_int_equal(count_files(CACHE "/*"), 1);
}

static void a_binary_that_the_driver_refuses_is_compiled_again(void **state) {
    (void)state;
    assert_compiled_once(1);
    fake.refuses_binaries = true;
    assert_run(1, REFUSED_THEN_COMPILED);
}

static void a_folder_that_cannot_be_made_is_done_without(void **state) {
    (void)state;
    static char too_long[5000];
    memset(too_long, 'x', sizeof too_long - 1);
    make_file("file", 1);
    assert_int_equal(run_in("file", 1), COMPILED);
    assert_int_equal(run_in("file/below", 1), COMPILED);
    assert_int_equal(run_in(too_long, 1), COMPILED);
    assert_int_equal(count_files("*"), 1);
    assert_int_equal(file_bytes("file"), 1);
}

static void a_read_only_folder_is_still_read(void **state) {
    (void)state;
    /* Root may write anywhere. */
    if (geteuid() == 0 && (chmod(".", 0777) != 0 || seteuid(NOBODY) != 0))
        skip();
    assert_compiled_once(1);
    assert_int_equal(chmod(entry(0), 0400) || chmod(CACHE, 0500), 0);
    assert_run(1, LOADED);
    assert_run(2, COMPILED);
    assert_int_equal(count_files(CACHE "/*"), 1);
    assert_int_equal(chmod(CACHE, 0700) || seteuid(getuid()), 0);
}

static void a_write_that_stops_halfway_leaves_the_old_entry(void **state) {
    (void)state;
    assert_compiled_once(1);
    struct rlimit limit = {file_bytes(entry(0)) / 2, file_bytes(entry(0)) / 2};
    pid_t child = fork();
    if (child == 0) {
        signal(SIGXFSZ, SIG_IGN);
        fake.refuses_binaries = true;
        _exit(setrlimit(RLIMIT_FSIZE, &limit) || run_in(CACHE, 1) != REFUSED_THEN_COMPILED);
    }
    assert_succeeds(child);
    assert_int_equal(count_files(CACHE "/*"), 1);
    assert_run(1, LOADED);
}

/* Each run replaces the entry, so any but a whole one would show as a miss in another process. */
static void processes_see_whole_entries_only(void **state) {
    (void)state;
    pid_t children[3];
    for (size_t i = 0; i < WF_COUNT(children); i++) {
        children[i] = fork();
        if (children[i] != 0)
            continue;
        fake.refuses_binaries = true;
        bool right = run_in(CACHE, 1) != WRONG;
        for (int run = 0; right && run < 200; run++)
            right = run_in(CACHE, 1) == REFUSED_THEN_COMPILED;
        _exit(!right);
    }
    for (size_t i = 0; i < WF_COUNT(children); i++)
        assert_succeeds(children[i]);
    assert_int_equal(count_files(CACHE "/*"), 1);
    assert_run(1, LOADED);
}

static void the_entries_used_longest_ago_make_room(void **state) {
    (void)state;
    assert_compiled_once(1);
    set_age(entry(0), 9);
    assert_run(1, LOADED);
    const struct {
        const char *path;
        bool stays;
    } files[] = {{CACHE "/0000000000000001.wfk", true},
                 {CACHE "/0000000000000002.wfk", false},
                 {CACHE "/0000000000000003.wfk.aB3dEf", false},
                 {CACHE "/0000000000000004.wfk.mine", true},
                 {CACHE "/0000000000000005", true},
                 {CACHE "/notes.wfk", true}};
    for (size_t i = 0; i < WF_COUNT(files); i++) {
        make_file(files[i].path, WF_CACHE_MAX_BYTES / 2); /* sparse */
        set_age(files[i].path, 1 + (time_t)i);
    }
    assert_compiled_once(2);
    assert_run(1, LOADED);
    for (size_t i = 0; i < WF_COUNT(files); i++)
        require(count_files(files[i].path) == files[i].stays, "%s", files[i].path);
}

static void set_variable(const char *name, const char *value) {
    if (value)
        setenv(name, value, 1);
    else
        unsetenv(name);
}

static void the_users_folder_follows_the_environment(void **state) {
    (void)state;
    const struct {
        const char *chosen, *xdg, *home, *expected;
    } cases[] = {{"mine", "/xdg", "/home", "mine"},
                 {"off", "/xdg", "/home", NULL},
                 {"", "/xdg", "/home", "/xdg/winofuse"},
                 {NULL, "relative", "/home", "/home/.cache/winofuse"},
                 {NULL, NULL, "/home", "/home/.cache/winofuse"},
                 {NULL, NULL, NULL, NULL}};
    for (size_t i = 0; i < WF_COUNT(cases); i++) {
        pid_t child = fork();
        if (child == 0) {
            set_variable("WINOFUSE_CACHE", cases[i].chosen);
            set_variable("XDG_CACHE_HOME", cases[i].xdg);
            set_variable("HOME", cases[i].home);
            const char *got = wf_user_cache_folder(), *expected = cases[i].expected;
            _exit(got && expected ? strcmp(got, expected) != 0 : got != expected);
        }
        assert_succeeds(child);
    }
}

static void the_vendors_gemm_is_loaded_only_on_demand(void **state) {
    (void)state;
    fake.desc.caps.vendor_gemm = WF_GEMM_CUBLAS;
    wf_device *device = open_fake();
    assert_string_equal(wf_device_get_info(device)->name, "card");
    assert_int_equal(fake.gemm_loads, 0);
    assert_string_equal(wf_device_vendor_gemm(wf_device_get_info(device)), "cublas");
    assert_int_equal(fake.gemm_loads, 1);
    wf_device_destroy(device);
}

static int set_up(void **state) {
    (void)state;
    reset_fake();
    enter_new_folder();
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    remove_folder();
    return (int)fake.live_kernels;
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {TEST(missing_folders_are_made_private),
                                       TEST(nothing_is_kept_unless_asked_for_and_worth_it),
                                       TEST(the_key_covers_source_device_driver_and_compiler),
                                       TEST(a_stale_entry_under_the_right_name_is_a_miss),
                                       TEST(damage_never_reaches_the_driver),
                                       TEST(an_entry_that_is_no_plain_file_is_a_miss),
                                       TEST(a_binary_that_the_driver_refuses_is_compiled_again),
                                       TEST(a_folder_that_cannot_be_made_is_done_without),
                                       TEST(a_read_only_folder_is_still_read),
                                       TEST(a_write_that_stops_halfway_leaves_the_old_entry),
                                       TEST(processes_see_whole_entries_only),
                                       TEST(the_entries_used_longest_ago_make_room),
                                       TEST(the_users_folder_follows_the_environment),
                                       TEST(the_vendors_gemm_is_loaded_only_on_demand)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
