// Query parameters. A getter records an invalid value as the request's error and returns its
// default, so a handler reads all of its parameters and then calls query_check once.
#pragma once

#include "http/request.h"

// Reads the request's parameters and `wait_seconds`. One that its route does not take is an error.
void query_parse(Request *request);

// Returns every value of the parameter `key`. Only this getter allows a repeated parameter.
NameList query_get_all(Request *request, const char *key);

// Returns the value of `key`, or null if it is absent.
const char *query_get_text(Request *request, const char *key);

// Returns `key` as an integer of at least `min_value`.
uint64_t query_get_count(Request *request, const char *key, uint64_t min_value,
                         uint64_t default_value);

// Returns the index of the value of `key` among the null-terminated `choices`.
int query_get_choice(Request *request, const char *key, const char *const *choices,
                     int default_index);

// Returns whether `key` is "true", in any case. It must otherwise be "false" or absent.
bool query_get_bool(Request *request, const char *key);

// Returns the id in `cursor`, which is the `next` of an earlier page; or 0.
JobId query_get_cursor(Request *request);

// Records the error "The parameter `key` must be `expected`."
void query_reject(Request *request, const char *key, const char *expected);

// If the request has an error, replies with it and returns false.
bool query_check(Request *request);
