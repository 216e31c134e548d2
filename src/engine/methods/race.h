// The race of `auto`: it decides which contenders to measure next, and which run to choose. Each
// decision is a pure function of the completed stages. Times are those of the IR's cost pass.
// Private to the engine.
#pragma once

#include "engine/methods/run_size.h"
#include "engine/transforms/fitting.h"

enum {
    MAX_CONTENDER_COUNT = CANDIDATE_COUNT * (1 + MAX_PROPOSAL_COUNT),
    MAX_RACE_STAGE_COUNT = 48,
};

typedef struct {
    Contender contender;
    bool is_default; // it is the first of its model to be measured
    bool is_excluded;
    double evaluation_nanoseconds;

    // Set by race_update.
    Projection projection;
    RunSize estimate; // of a perfectly sized run, if the level is one standard deviation higher
    double optimistic_score; // likewise, if it is one lower
    // The net size of the stage that it should run next, or 0; and the time of that stage.
    uint64_t next_net_size;
    double next_nanoseconds;
} RaceEntry;

typedef struct {
    const Plan *plan;
    uint64_t net_count, min_net_size; // of the first stages; the size is 0 if none is affordable
    bool is_supported[CANDIDATE_COUNT];
    RunLimits limits; // without the members that depend on the contender
    RaceEntry entries[MAX_CONTENDER_COUNT];
    size_t entry_count;
    uint64_t other_evaluations; // of the job, apart from the completed stages

    // Set by race_update.
    uint64_t evaluation_count;     // of the job
    size_t leader;                 // the entry with the best `estimate`
    double min_nanoseconds;        // the shortest run of any entry, at its optimistic level
    double challenger_nanoseconds; // of the stages of the other entries
} Race;

// Initializes `race` with the contenders of the model of `plan`, which must outlive it.
void race_init(Race *race, const Plan *plan);

// Adds each candidate on the model of `first`, which is measured before the others.
void race_add_contenders(Race *race, Contender first);

// Excludes the contenders of `model`. If that leaves none, those of the plan's model return.
void race_exclude_model(Race *race, const StageModel *model);

// Recomputes every decision from the `completed` stages, which must outlive their use in `race`.
void race_update(Race *race, StageStates completed);

// Returns the entry whose next stage is the cheapest, or null if the race has ended.
const RaceEntry *race_find_next_entry(const Race *race);

// Returns a stage of `entry` at `net_size`, to be the next that is added to `plan`.
Stage race_make_stage(const Race *race, const Plan *plan, const RaceEntry *entry,
                      uint64_t net_size);

// Returns the evaluations that the pilot may still use.
uint64_t race_count_remaining_evaluations(const Race *race);

// Sets `outcome->chosen` to the cheapest run that is expected to meet the target.
void race_choose_run(const Race *race, Outcome *outcome);
