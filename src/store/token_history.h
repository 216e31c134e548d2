// The token history: the status of every token that a data directory has seen. It is a file beside
// the database, so that replacing the database with a backup cannot undo a revocation.
//
// Each line is a status and a TokenHash. The file is only appended to, so several processes may use
// it at once. A TokenHistory is not thread-safe.
#pragma once

#include "store/tokens.h"

// A token's status only increases.
typedef enum {
    TOKEN_STATUS_UNKNOWN,
    TOKEN_STATUS_ACTIVE,
    TOKEN_STATUS_ADMIN_FILE, // active, and it has been the content of admin.token
    TOKEN_STATUS_REVOKED,
} TokenStatus;

typedef struct TokenHistory TokenHistory;

// Reads the history beside the database at `database_path`. A missing file is an empty history.
TokenHistory *token_history_load(const char *database_path, Error *error);

// Frees `history`, which may be null, without saving it.
void token_history_free(TokenHistory *history);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TokenHistory, token_history_free)

// Returns the status of the token with `hash`.
TokenStatus token_history_get_status(const TokenHistory *history, const TokenHash *hash);

// Records the status of each of `tokens`, an array of TokenRecord, in memory.
void token_history_add_records(TokenHistory *history, const GArray *tokens);

// Records in memory that admin.token holds the token with `hash`, and that every other token that
// it has held is revoked.
void token_history_set_admin_token(TokenHistory *history, const TokenHash *hash);

// Durably appends the changes that were recorded in memory to the file.
bool token_history_save(TokenHistory *history, Error *error);

// Records the tokens of `store`, saves the history, and revokes in `store` every token that the
// history has as revoked. It writes nothing if the two agree. May block.
bool token_history_synchronize(TokenHistory *history, Store *store, Error *error);
