// The routing table, and the handlers that it lists.
#pragma once

#include "http/request.h"

// Sets the request's `route`, `path_id` and `job` from its path and `method`. HEAD uses the route
// of GET.
bool route_find(Request *request, const char *method, Error *error);

// job_routes.c
RequestHandler handle_submit_job, handle_validate_job, handle_list_jobs, handle_get_job,
    handle_get_protocol, handle_cancel_job, handle_delete_job, handle_replay_job;

// unit_routes.c
RequestHandler handle_get_units, handle_get_evaluations, handle_get_points;

// comparison_routes.c
RequestHandler handle_compare_jobs;

// event_routes.c
RequestHandler handle_list_events;

// client_routes.c
RequestHandler handle_ask, handle_tell;

// dataset_routes.c
RequestHandler handle_upload_dataset, handle_list_datasets, handle_get_dataset,
    handle_delete_dataset;

// sweep_routes.c
RequestHandler handle_submit_sweep, handle_list_sweeps, handle_get_sweep, handle_cancel_sweep,
    handle_delete_sweep, handle_get_sweep_results;

// site_routes.c
RequestHandler handle_get_health, handle_get_caller, handle_get_metrics, handle_get_openapi,
    handle_get_asset;
