#include "stages.h"

STOCK_STAGES(&read_csv, &read_jsonl, &write_csv, &write_rejects, &write_jsonl);
