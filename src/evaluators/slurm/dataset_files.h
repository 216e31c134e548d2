// The values of a protocol's dataset params, as files in a stage's directory: one for each param,
// and one checksum over all. A node therefore needs no access to the daemon.
#pragma once

#include "engine/spec.h"

// Writes the files of `protocol`, whose dataset params are bound, to `directory`.
bool dataset_files_write(const char *directory, const Spec *protocol, Error *error);

// Binds the dataset params of `protocol` from the files in `directory`, and verifies them.
bool dataset_files_read(const char *directory, Spec *protocol, Error *error);
