// Walks a syntax tree for its global names.
#include "language/names.h"

#include "base/limits.h"
#include "language/syntax/ast.h"

static void collect_names(const AstNode *node, GHashTable *names) {
    if (node->kind == AST_NAME && !node->is_local &&
        !g_hash_table_contains(names, node->symbol->name))
        g_hash_table_add(names, g_strdup(node->symbol->name));
    for (const AstNode *child = node->first; child; child = child->next) {
        collect_names(child, names);
        if (node->kind == AST_DEF) // its other children are its parameters
            break;
    }
}

bool model_collect_names(const char *text, GHashTable *names) {
    g_autoptr(Arena) arena = arena_new();
    Script script = {};
    if (!parse_script(text, arena, symbol_table_new(arena), DEFAULT_LIMITS.steps, &script,
                      &(Error){}))
        return false;
    collect_names(script.block, names);
    return true;
}
