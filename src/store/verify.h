// Checks of a whole database. Each stops at its first finding, which is an ERROR_CORRUPT.
#pragma once

#include "store/sql.h"

// Checks the structure of every page. Its time is proportional to the size of the database.
void verify_pages(Db *db);

// Reads the first row of every table. Its time does not depend on the size of the database.
void verify_table_roots(Db *db);

// Checks that `path` is a nonempty Estimand database, and every page, index, foreign key and, if
// its format has them, checksum.
bool verify_database_file(const char *path, Error *error);
