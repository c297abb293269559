#include "stages.h"

STOCK_STAGES(&generate_stage, &list_files_stage, &filter_stage, &switch_stage, &validate_stage, &derive_stage,
             &select_stage, &convert_stage, &sequence_stage, &limit_stage, &log_stage, &outputs_stage,
             &sort_stage, &distinct_stage, &group_stage, &lookup_stage);
