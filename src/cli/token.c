// `estimand token`: creates, lists and revokes tokens, whether or not the daemon is running.
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "cli/data_option.h"
#include "cli/table.h"
#include "cli/terminal.h"
#include "store/token_history.h"

static char *role_name;

static const GOptionEntry options[] = {
    {"role", 0, 0, G_OPTION_ARG_FILENAME, &role_name,
     "The role of a new token: reader, user or admin (default: user)", "ROLE"},
    G_OPTION_ENTRY_NULL,
};

typedef struct {
    const char *name;
    Role role;
    ApiToken token;
    bool is_applied;
} TokenChange;

static void apply_creation(Db *db, void *context) {
    TokenChange *change = context;
    change->is_applied = !tokens_has_active(db, change->name);
    if (change->is_applied)
        tokens_add(db, change->name, change->role, &change->token);
}

static bool create_token(Store *store, TokenChange *change, Error *error) {
    change->token = token_generate();
    if (!owner_name_validate(change->name, error) ||
        !store_write_and_wait(store, apply_creation, change, error))
        return false;
    if (!change->is_applied)
        return fail(error, ERROR_CONFLICT,
                    "'%s' already has a token. Revoke it first; the new one will own its jobs.",
                    change->name);
    puts(change->token.text);
    return true;
}

static void apply_revocation(Db *db, void *context) {
    TokenChange *change = context;
    change->is_applied = tokens_revoke(db, change->name) > 0;
}

static bool revoke_token(Store *store, TokenChange *change, Error *error) {
    if (!store_write_and_wait(store, apply_revocation, change, error))
        return false;
    // The name is not quoted, in case it is a token given by mistake.
    return change->is_applied ||
           fail(error, ERROR_NOT_FOUND,
                "No active token has that name. 'estimand token list' shows them.");
}

static const char *format_time(Arena *arena, int64_t milliseconds) {
    if (milliseconds == 0)
        return nullptr;
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(milliseconds / 1000);
    return arena_adopt(arena, g_date_time_format(time, "%F %R UTC"), g_free);
}

static bool list_tokens(Store *store, [[maybe_unused]] TokenChange *change, Error *error) {
    g_autoptr(Arena) arena = arena_new();
    Db *db = store_begin_read(store);
    g_autoptr(GArray) records = tokens_list(db, arena);
    if (!store_end_read(store, db, error))
        return false;
    g_autoptr(Table) table = table_new("llrll");
    TABLE_ROW(table, "name", "role", "stored", "created", "revoked");
    for (size_t i = 0; i < records->len; i++) {
        const TokenRecord *record = &g_array_index(records, TokenRecord, i);
        g_autofree char *stored_size =
            g_format_size_full(record->stored_bytes, G_FORMAT_SIZE_IEC_UNITS);
        TABLE_ROW(table, record->name, role_names[record->role], stored_size,
                  format_time(arena, record->created_at), format_time(arena, record->revoked_at));
    }
    g_autoptr(GString) out = g_string_new(nullptr);
    table_append(out, table);
    print_text(out->str, out->len);
    return true;
}

typedef bool TokenAction(Store *store, TokenChange *change, Error *error);

static TokenAction *select_action(const char *verb, const char *name) {
    if (strcmp(verb, "create") == 0 && name)
        return create_token;
    if (strcmp(verb, "revoke") == 0 && name)
        return revoke_token;
    return strcmp(verb, "list") == 0 && !name ? list_tokens : nullptr;
}

// The database may be a backup that was copied in by hand, so the history is applied first.
static bool run_action(TokenAction *action, TokenChange *change, const char *database_path,
                       Error *error) {
    g_autoptr(Store) store = store_open(database_path, STORE_SECONDARY, error);
    g_autoptr(TokenHistory) history = store ? token_history_load(database_path, error) : nullptr;
    return history && token_history_synchronize(history, store, error) &&
           action(store, change, error) && token_history_synchronize(history, store, error);
}

static ExitStatus run_token(char **operands) {
    TokenChange change = {.name = operands[1]};
    TokenAction *action = select_action(operands[0], change.name);
    if (!action)
        return report_usage("Give 'create NAME', 'list' or 'revoke NAME'.");
    if (role_name && action != create_token)
        return report_usage("--role applies only to 'create'.");
    int role = role_name ? text_find_index(role_name, role_names) : ROLE_USER;
    if (role < 0)
        return report_usage("The role is reader, user or admin, and not '%s'.", role_name);
    change.role = role;

    ExitStatus status;
    g_autofree char *database_path = data_option_find_database(&status);
    if (!database_path)
        return status;
    Error error;
    return run_action(action, &change, database_path, &error) ? STATUS_OK
                                                              : report_command_failure(&error);
}

const Command token_command = {
    .name = "token",
    .operands = "create NAME | list | revoke NAME",
    .min_operand_count = 1,
    .max_operand_count = 2,
    .summary = "Create, list or revoke the tokens of a daemon",
    .details =
        "A new token is printed once; only its hash is kept. A running daemon applies a change "
        "at\nonce. Readers may read, users may also run jobs, and admins may cancel or "
        "delete any.\n\n"
        "  estimand token create maria --data ./lab\n",
    .shared_options = {data_option_entries},
    .options = options,
    .run = run_token,
};
