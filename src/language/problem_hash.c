// Hashes a problem's syntax tree, params and output names, so that layout and comments do not
// matter. Hashes are stored, so the encoding never changes.
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "language/compiled.h"

typedef crypto_hash_sha256_state HashState;

static void hash_byte(HashState *hash, uint8_t byte) {
    crypto_hash_sha256_update(hash, &byte, 1);
}

// Encodes `count` as LEB128.
static void hash_count(HashState *hash, size_t count) {
    for (; count >= 0x80; count >>= 7)
        hash_byte(hash, (uint8_t)(count | 0x80));
    hash_byte(hash, (uint8_t)count);
}

static void hash_number(HashState *hash, double number) {
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    bits = GUINT64_TO_LE(bits);
    crypto_hash_sha256_update(hash, (const uint8_t *)&bits, sizeof bits);
}

static void hash_text(HashState *hash, const char *text) {
    crypto_hash_sha256_update(hash, (const uint8_t *)text, strlen(text) + 1);
}

// Encodes the tree in postfix order, in which redundant parentheses make no difference.
static void hash_ast(HashState *hash, const AstNode *node) {
    for (const AstNode *child = node->first; child; child = child->next)
        hash_ast(hash, child);
    if (node->kind == AST_CHAIN)
        return;
    hash_byte(hash, node->kind);
    hash_count(hash, node->child_count);
    if (node->kind == AST_NUMBER)
        hash_number(hash, node->number);
    else if (node->kind == AST_LOCAL)
        hash_count(hash, node->slot);
    else if (node->kind == AST_UNARY || node->kind == AST_LINK)
        hash_text(hash, token_get_spelling(node->token));
    else if (node->symbol)
        hash_text(hash, node->symbol->name);
}

static int compare_names(const void *a, const void *b) {
    return strcmp(((const NamedArray *)a)->name, ((const NamedArray *)b)->name);
}

static void hash_params(HashState *hash, const ModelSource *source) {
    hash_count(hash, source->param_count);
    if (source->param_count == 0)
        return;
    g_autofree NamedArray *params = g_memdup2(source->params, source->param_count * sizeof *params);
    qsort(params, source->param_count, sizeof *params, compare_names);
    for (size_t i = 0; i < source->param_count; i++) {
        Shape shape = params[i].array.shape;
        hash_text(hash, params[i].name);
        hash_count(hash, shape.rank == 2 ? shape.lengths[1] : 0); // a scalar is a vector of one
        hash_count(hash, shape_size(shape));
        for (size_t k = 0; k < shape_size(shape); k++)
            hash_number(hash, params[i].array.values[k]);
    }
}

char *compute_problem_hash(const Script *script, const ModelSource *source, const Model *model,
                           Arena *arena) {
    HashState hash;
    crypto_hash_sha256_init(&hash);
    hash_ast(&hash, script->block);
    hash_byte(&hash, 0); // not the first byte of any node
    hash_params(&hash, source);
    for (size_t i = 0; i < model->outputs.count; i++)
        hash_text(&hash, model->outputs.items[i].name);

    uint8_t digest[crypto_hash_sha256_BYTES];
    char text[sizeof "sha256:" + 2 * sizeof digest] = "sha256:";
    crypto_hash_sha256_final(&hash, digest);
    sodium_bin2hex(text + strlen(text), 2 * sizeof digest + 1, digest, sizeof digest);
    return arena_copy_string(arena, text);
}
