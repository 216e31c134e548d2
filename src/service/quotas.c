// The quota accounts: running totals for each owner, and for the disk as a whole.
#include "service/quotas.h"

#include "base/thread.h"

enum {
    // A job that replaces its protocol is not checked against the disk for this much or less.
    UNCHECKED_DISK_BYTES = 1 << 20,
    // For the WAL and its checkpoint. Jobs leave this free, so that a deletion always fits.
    WAL_HEADROOM_BYTES = 2 * STORE_MAX_WAL_BYTES,
};

// A job's share of the quotas, the sum of such shares, or the limits on that sum.
typedef struct {
    uint64_t job_count, disk_bytes, plan_bytes;
} QuotaAmounts;

typedef struct {
    OwnerId owner;
    QuotaAmounts reserved; // by its unfinished jobs
    uint64_t stored_bytes; // as in the store: large values, and the units of its ended jobs
} OwnerAccount;

struct Quotas {
    QuotaAmounts limits;

    pthread_mutex_t mutex;        // protects the rest, the accounts and the reservations
    GHashTable *accounts;         // of OwnerAccount, by owner
    uint64_t reserved_disk_bytes; // by all reservations
};

struct QuotaReservation {
    Quotas *quotas;
    OwnerAccount *account;
    QuotaSubject subject;
    bool is_active; // its usage has been set
    JobUsage usage;
    uint64_t written_bytes;
};

Quotas *quotas_new(Config *config) {
    Quotas *quotas = g_new0(Quotas, 1);
    QuotaAmounts *limits = &quotas->limits;
    limits->job_count = config_get_count(config, "quotas", "jobs", 1000, MAX_CONFIG_COUNT);
    limits->disk_bytes =
        config_get_count(config, "quotas", "disk_bytes", UINT64_C(20) << 30, MAX_CONFIG_COUNT);
    limits->plan_bytes =
        config_get_count(config, "quotas", "memory_bytes", MAX_CONFIG_COUNT, MAX_CONFIG_COUNT);
    quotas->accounts = g_hash_table_new_full(g_int64_hash, g_int64_equal, nullptr, g_free);
    pthread_mutex_init(&quotas->mutex, nullptr);
    return quotas;
}

void quotas_free(Quotas *quotas) {
    g_hash_table_destroy(quotas->accounts);
    pthread_mutex_destroy(&quotas->mutex);
    g_free(quotas);
}

// Creates the account on first use. Requires the mutex.
static OwnerAccount *get_account(Quotas *quotas, OwnerId owner) {
    OwnerAccount *account = g_hash_table_lookup(quotas->accounts, &owner);
    if (!account) {
        account = g_memdup2(&(OwnerAccount){.owner = owner}, sizeof *account);
        g_hash_table_insert(quotas->accounts, &account->owner, account);
    }
    return account;
}

void quotas_set_stored_bytes(Quotas *quotas, OwnerId owner, uint64_t bytes) {
    LOCK_GUARD(&quotas->mutex);
    get_account(quotas, owner)->stored_bytes = bytes;
}

bool quotas_load(Quotas *quotas, Store *store, Error *error) {
    Db *db = store_begin_read(store);
    g_autoptr(GArray) usages = owners_list_usage(db);
    if (!store_end_read(store, db, error))
        return false;
    for (size_t i = 0; i < usages->len; i++) {
        OwnerUsage usage = g_array_index(usages, OwnerUsage, i);
        quotas_set_stored_bytes(quotas, usage.owner, usage.stored_bytes);
    }
    return true;
}

static uint64_t get_disk_bytes(JobUsage usage) {
    return usage.unit_bytes + usage.checkpoint_bytes + usage.value_bytes;
}

static bool counts_as_job(const QuotaReservation *reservation) {
    return reservation->subject == QUOTA_JOB || reservation->subject == QUOTA_SWEEP;
}

// Adds `reservation` to the totals if `sign` is 1, and subtracts it if `sign` is -1. Requires the
// mutex.
static void adjust_totals(const QuotaReservation *reservation, int64_t sign) {
    JobUsage usage = reservation->usage;
    QuotaAmounts *reserved = &reservation->account->reserved;
    reserved->job_count += sign * (reservation->is_active && counts_as_job(reservation));
    reserved->disk_bytes += sign * (int64_t)get_disk_bytes(usage);
    reserved->plan_bytes += sign * (int64_t)usage.plan_bytes;
    uint64_t unwritten_units = usage.unit_bytes - MIN(usage.unit_bytes, reservation->written_bytes);
    reservation->quotas->reserved_disk_bytes +=
        sign * (int64_t)(unwritten_units + usage.checkpoint_bytes + usage.value_bytes);
}

uint64_t quotas_get_reserved_disk_bytes(Quotas *quotas) {
    LOCK_GUARD(&quotas->mutex);
    return quotas->reserved_disk_bytes;
}

QuotaReservation *quota_reservation_new(Quotas *quotas, OwnerId owner) {
    LOCK_GUARD(&quotas->mutex);
    QuotaReservation reservation = {.quotas = quotas, .account = get_account(quotas, owner)};
    return g_memdup2(&reservation, sizeof reservation);
}

void quota_reservation_set_subject(QuotaReservation *reservation, QuotaSubject subject) {
    reservation->subject = subject;
}

void quota_reservation_free(QuotaReservation *reservation) {
    if (!reservation)
        return;
    LOCK_GUARD(&reservation->quotas->mutex);
    adjust_totals(reservation, -1);
    g_free(reservation);
}

static const char *format_size(Arena *arena, uint64_t bytes) {
    return arena_adopt(arena, g_format_size_full(bytes, G_FORMAT_SIZE_IEC_UNITS), g_free);
}

// The two checks require the mutex, and totals that exclude `reservation`.

static bool check_job_quotas(const QuotaReservation *reservation, JobUsage usage, Arena *arena,
                             Error *error) {
    QuotaAmounts reserved = reservation->account->reserved, limits = reservation->quotas->limits;
    if (reserved.job_count >= limits.job_count)
        return fail(error, ERROR_QUEUE_FULL,
                    "You have %" PRIu64 " unfinished jobs, and the quota is %" PRIu64
                    ". Wait for one to end or cancel it, or ask the operator to raise '[quotas] "
                    "jobs'.",
                    reserved.job_count, limits.job_count);
    if (reserved.job_count > 0 && reserved.plan_bytes + usage.plan_bytes > limits.plan_bytes)
        return fail(error, ERROR_QUEUE_FULL,
                    "The compiled models of your unfinished jobs would take %s of memory, and the "
                    "quota is %s. Wait for one to end or cancel it, or ask the operator to raise "
                    "'[quotas] memory_bytes'.",
                    format_size(arena, reserved.plan_bytes + usage.plan_bytes),
                    format_size(arena, limits.plan_bytes));
    return true;
}

static const char *describe_usage(const QuotaReservation *reservation, JobUsage usage,
                                  Arena *arena) {
    const char *unit_size = format_size(arena, usage.unit_bytes);
    if (reservation->subject == QUOTA_DATASET)
        return arena_printf(arena, "This dataset would store at least %s", unit_size);
    return arena_printf(
        arena, "This %s would store %s of units and results, %s of params and a checkpoint of %s",
        reservation->subject == QUOTA_SWEEP ? "sweep" : "job", unit_size,
        format_size(arena, usage.value_bytes), format_size(arena, usage.checkpoint_bytes));
}

static bool check_disk_space(const QuotaReservation *reservation, JobUsage usage,
                             uint64_t free_bytes, Arena *arena, Error *error) {
    const Quotas *quotas = reservation->quotas;
    const OwnerAccount *account = reservation->account;
    uint64_t job_bytes = get_disk_bytes(usage);
    uint64_t owner_bytes = account->stored_bytes + account->reserved.disk_bytes;
    const char *remedy = reservation->subject == QUOTA_DATASET
                             ? "Delete datasets or jobs, upload fewer columns"
                             : "Delete or purge jobs, use \"keep\": \"summaries\"";
    if (job_bytes > 0 && owner_bytes + job_bytes > quotas->limits.disk_bytes)
        return fail(error, ERROR_QUOTA_EXCEEDED,
                    "%s, and you use %s of your quota of %s. %s, or ask the operator to raise "
                    "'[quotas] disk_bytes'.",
                    describe_usage(reservation, usage, arena), format_size(arena, owner_bytes),
                    format_size(arena, quotas->limits.disk_bytes), remedy);
    uint64_t unavailable_bytes = quotas->reserved_disk_bytes + WAL_HEADROOM_BYTES;
    if (free_bytes <= unavailable_bytes)
        return fail(error, ERROR_DISK_FULL,
                    "The disk is full, or reserved for other jobs. No stored data is lost. Delete "
                    "jobs, or try again when there is free space.");
    if (job_bytes > free_bytes - unavailable_bytes)
        return fail(error, ERROR_DISK_FULL,
                    "%s, and the server's disk has only %s available. %s, or try again when there "
                    "is free space.",
                    describe_usage(reservation, usage, arena),
                    format_size(arena, free_bytes - unavailable_bytes), remedy);
    return true;
}

bool quota_reservation_try_set(QuotaReservation *reservation, JobUsage usage,
                               uint64_t free_disk_bytes, Error *error) {
    g_autoptr(Arena) arena = arena_new();
    LOCK_GUARD(&reservation->quotas->mutex);
    // An accepted job that needs little space, or no more than before, waits out a full disk.
    bool is_new = !reservation->is_active;
    bool needs_disk_check =
        is_new ||
        get_disk_bytes(usage) > MAX(get_disk_bytes(reservation->usage), UNCHECKED_DISK_BYTES);
    adjust_totals(reservation, -1);
    bool is_allowed =
        (!is_new || !counts_as_job(reservation) ||
         check_job_quotas(reservation, usage, arena, error)) &&
        (!needs_disk_check || check_disk_space(reservation, usage, free_disk_bytes, arena, error));
    if (is_allowed) {
        reservation->is_active = true;
        reservation->usage = usage;
    }
    adjust_totals(reservation, 1);
    return is_allowed;
}

void quota_reservation_set(QuotaReservation *reservation, JobUsage usage) {
    LOCK_GUARD(&reservation->quotas->mutex);
    adjust_totals(reservation, -1);
    reservation->is_active = true;
    reservation->usage = usage;
    adjust_totals(reservation, 1);
}

void quota_reservation_release_checkpoint(QuotaReservation *reservation) {
    LOCK_GUARD(&reservation->quotas->mutex);
    adjust_totals(reservation, -1);
    reservation->usage.checkpoint_bytes = 0;
    adjust_totals(reservation, 1);
}

void quota_reservation_record_commit(QuotaReservation *reservation, uint64_t written_bytes) {
    LOCK_GUARD(&reservation->quotas->mutex);
    adjust_totals(reservation, -1);
    reservation->usage.value_bytes = 0;
    reservation->written_bytes = written_bytes;
    adjust_totals(reservation, 1);
}
