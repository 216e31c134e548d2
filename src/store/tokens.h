// Queries on owners and their API tokens. Only a token's hash is stored.
#pragma once

#include "base/arena.h"
#include "store/store.h"

// Each role includes the permissions of the roles before it.
typedef enum { ROLE_READER, ROLE_USER, ROLE_ADMIN } Role;

extern const char *const role_names[]; // null-terminated

enum { MAX_OWNER_NAME_LENGTH = 64, TOKEN_HASH_LENGTH = 64 };

typedef int64_t OwnerId;

// The identity that a token authenticates.
typedef struct {
    OwnerId owner;
    Role role;
    char name[MAX_OWNER_NAME_LENGTH + 1];
} Caller;

typedef struct {
    char text[64];
} ApiToken;

// BLAKE2b-256 of a token, in hexadecimal.
typedef struct {
    char text[TOKEN_HASH_LENGTH + 1];
} TokenHash;

// Returns a new random token.
ApiToken token_generate();

// Returns the hash of `token`.
TokenHash token_compute_hash(const char *token);

// Rejects a `name` that could be misread in a log, a table or a command line.
bool owner_name_validate(const char *name, Error *error);

// Adds `token` for the owner `name`, and creates the owner if the name is new.
void tokens_add(Db *db, const char *name, Role role, const ApiToken *token);

// Revokes the active tokens of the owner `name`, and returns their number.
int64_t tokens_revoke(Db *db, const char *name);

// Revokes the token with `hash`, if it exists and is active.
void tokens_revoke_by_hash(Db *db, const TokenHash *hash);

// Deletes the token with `hash`, leaving no record of it. Its owner remains.
void tokens_remove_by_hash(Db *db, const TokenHash *hash);

// Returns whether the owner `name` has a token that is not revoked.
bool tokens_has_active(Db *db, const char *name);

// Sets `caller` from `token`. Returns false if the token is unknown or revoked.
bool tokens_find_caller(Db *db, const char *token, Caller *caller);

typedef struct {
    TokenHash hash;
    const char *name;
    Role role;
    int64_t created_at, revoked_at; // `revoked_at` is 0 for an active token
    uint64_t stored_bytes;          // of its owner
} TokenRecord;

// Returns a new array of TokenRecord, ordered by name, with its strings in `arena`.
GArray *tokens_list(Db *db, Arena *arena);

typedef struct {
    OwnerId owner;
    uint64_t stored_bytes;
} OwnerUsage;

// Returns a new array with the OwnerUsage of every owner.
GArray *owners_list_usage(Db *db);

// Returns the bytes charged to `owner`: the units of ended jobs, and the large values of all jobs.
uint64_t owners_get_stored_bytes(Db *db, OwnerId owner);

// Adds `bytes`, which may be negative, to the bytes charged to `owner`.
void owners_add_stored_bytes(Db *db, OwnerId owner, int64_t bytes);
