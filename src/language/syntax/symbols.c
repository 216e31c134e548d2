// A hash set of symbols, keyed by name.
#include "language/syntax/symbols.h"

#include <string.h>
#include <xxhash.h>

struct SymbolTable {
    Arena *arena;
    GHashTable *set;
};

// Names that collide under g_str_hash are easy to write, and would make parsing quadratic.
static guint hash_symbol(const void *key) {
    const Symbol *symbol = key;
    return (guint)XXH3_64bits(symbol->name, symbol->length);
}

static gboolean are_symbols_equal(const void *first, const void *second) {
    const Symbol *a = first, *b = second;
    return a->length == b->length && memcmp(a->name, b->name, a->length) == 0;
}

SymbolTable *symbol_table_new(Arena *arena) {
    SymbolTable *table = ARENA_NEW(arena, SymbolTable, 1);
    table->arena = arena;
    table->set = arena_adopt(arena, g_hash_table_new(hash_symbol, are_symbols_equal),
                             (GDestroyNotify)g_hash_table_unref);
    return table;
}

Symbol *symbol_table_intern(SymbolTable *table, const char *name, size_t length) {
    Symbol *symbol = g_hash_table_lookup(table->set, &(Symbol){.name = name, .length = length});
    if (!symbol) {
        symbol = ARENA_NEW(table->arena, Symbol, 1);
        symbol->name = memcpy(ARENA_NEW(table->arena, char, length + 1), name, length);
        symbol->length = length;
        g_hash_table_add(table->set, symbol);
    }
    return symbol;
}
