// The fixed parts of the generated OpenCL C: the files of kernel/ and the headers of src/numerics,
// which are embedded in the program.
#pragma once

#include <glib.h>

// The path of the file `name` in kernel/.
#define KERNEL_FILE(name) "backend/opencl/source/kernel/" name

// Appends the embedded file at `path`, relative to src/, to `text`, with its #include directives
// expanded. A file that `text` already contains is omitted. So are the system headers and
// numerics/vec*.h, for which kernel/prelude.cl stands in.
void shared_source_append(GString *text, const char *path);
