/* What differs between systems for a program, which owns its process. The library has none of it.
 */
#pragma once

#include <stdbool.h>

/* Returns the arguments, and sees to it that they and the standard streams are UTF-8 with plain
 * line ends, and that no file takes the place of a closed stream. NULL, with errno set, on failure.
 */
char **wf_program_start(int argc, char **argv);

/* An interrupt or a termination calls `clean_up`, from a signal handler, and then takes effect. A
 * limit on file size shows as a failed write. */
void wf_program_on_ending(void (*clean_up)(void));

/* Gives a private file the permissions of the one at `path`, or of a new one if there is none. */
void wf_file_adopt_mode(int descriptor, const char *path);
