#include "base/program.h"

#include "base/wide.h"

#include <errno.h>
#include <fcntl.h>
#include <io.h>
#include <shellapi.h>
#include <stdlib.h>

static void (*volatile before_ending)(void);
static UINT shells_code_page;

static void restore_console(void) {
    SetConsoleOutputCP(shells_code_page);
}

/* The system then ends the process. */
static BOOL WINAPI end(DWORD event) {
    (void)event;
    if (before_ending)
        before_ending();
    restore_console();
    return FALSE;
}

/* One block, with the texts after the pointers. It lasts as long as the process. */
static char **utf8_arguments(int argc) {
    int count = 0;
    const wchar_t *line = GetCommandLineW();
    size_t room = 3 * wcslen(line) + (size_t)argc;
    wchar_t **wide = CommandLineToArgvW(line, &count);
    char **arguments = wide ? calloc(1, (argc + 1) * sizeof *arguments + room) : NULL;
    for (size_t i = 0, used = 0; arguments && i < (size_t)argc; i++) {
        arguments[i] = (char *)(arguments + argc + 1) + used;
        if (i < (size_t)count)
            wf_narrow(wide[i], arguments[i], room - used);
        used += strlen(arguments[i]) + 1;
    }
    LocalFree(wide);
    if (!arguments)
        errno = ENOMEM;
    return arguments;
}

char **wf_program_start(int argc, char **argv) {
    (void)argv; /* it has lost the letters that the system's code page lacks */
    _setmode(_fileno(stdin), _O_BINARY);
    _setmode(_fileno(stdout), _O_BINARY);
    _setmode(_fileno(stderr), _O_BINARY);
    shells_code_page = GetConsoleOutputCP();
    SetConsoleOutputCP(CP_UTF8);
    atexit(restore_console);
    SetConsoleCtrlHandler(end, TRUE);
    return utf8_arguments(argc);
}

void wf_program_on_ending(void (*clean_up)(void)) {
    before_ending = clean_up;
}

/* A new file has its folder's permissions already. */
void wf_file_adopt_mode(int descriptor, const char *path) {
    (void)descriptor;
    (void)path;
}
