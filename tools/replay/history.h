#ifndef HISTORY_H
#define HISTORY_H

#include "replay.h"

/* Plays `started_run`, and writes what the viewer draws. It stops early if the placements exceed
 * their limit. The files PREFIX.0 to PREFIX.4 are the tables of 32-bit words that COLUMNS in
 * km_tools/history.py describes. PREFIX.5 has a line for each of: the number of events played, the
 * offset of the end of the last bank, the allocator's peak and overhead, and each status's text. */
void write_history(replay *started_run, const char *prefix);

/* Returns `result`, or prints the error about `description` and exits if it is null. */
void *exit_if_null(void *result, const char *description);

#endif
