/* The stages of this plugin. */
#pragma once

#include "../stock.h"

extern const TrancheStage read_csv, read_jsonl, write_csv, write_rejects, write_jsonl;
