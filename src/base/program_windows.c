#include "base/program.h"

#include "base/wide.h"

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

/* They last as long as the process. */
static char **utf8_arguments(int argc) {
    int count = 0;
    wchar_t **wide = CommandLineToArgvW(GetCommandLineW(), &count);
    char **arguments = wide ? calloc((size_t)argc + 1, sizeof *arguments) : NULL;
    for (int i = 0; arguments && i < argc; i++) {
        const wchar_t *argument = i < count ? wide[i] : L"";
        size_t size = 3 * wcslen(argument) + 1;
        arguments[i] = malloc(size);
        if (!arguments[i] || !wf_narrow(argument, arguments[i], size))
            arguments = NULL;
    }
    LocalFree(wide);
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
