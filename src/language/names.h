// The global names that the text of a model refers to, found without compiling it.
#pragma once

#include <glib.h>

// Adds to `names`, a set of strings that it frees with g_free, each global variable or param in
// `text`, which is a model or an expression. Returns false if the text does not parse.
bool model_collect_names(const char *text, GHashTable *names);
