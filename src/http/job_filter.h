// The query parameters that select jobs, in the list of jobs and in the events.
#pragma once

#include "http/request.h"

#define JOB_FILTER_PARAMETERS "state", "name", "tag", "problem", "owner", "sweep"

// Returns the request's filter, which refers to the request's arena. As the getters of query.h do,
// it records an invalid value as the request's error.
JobFilter query_get_job_filter(Request *request);
