// Interned names: one Symbol per distinct name, so that names compare as pointers.
#pragma once

#include <stdint.h>

#include "base/arena.h"

typedef struct {
    const char *name;
    size_t length;
    uint32_t reading_statement_count;     // the statements in whose expressions the name occurs
    uint32_t conditional_assignment_line; // of the first assignment inside an `if`, or 0
    uint32_t last_statement;              // private to the parser
    struct Binding *binding; // the compiler's state for the global name; null until first used
} Symbol;

typedef struct SymbolTable SymbolTable;

// Returns an empty table. The table and its symbols are owned by `arena`.
SymbolTable *symbol_table_new(Arena *arena);

// Returns the symbol for the `length` bytes at `name`, and creates it on first use.
Symbol *symbol_table_intern(SymbolTable *table, const char *name, size_t length);
