// Files that are compiled into the program. In a meson.build,
//
//     custom_target(input: FILES, output: 'NAME.c', command: embed)
//
// defines `const EmbeddedFile NAME[]`: the files in that order, then an entry whose name is null.
#pragma once

#include <stddef.h>

typedef struct {
    const char *name;  // without its directory
    const char *bytes; // followed by a NUL
    size_t size;
} EmbeddedFile;
